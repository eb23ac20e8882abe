#include "csrc/gpu/emulator/group.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "csrc/gpu/emulator/fiber.h"

namespace mpsx::gpu {
namespace {

using std::to_string;

enum class State { Ready, AtShuffle, AtBarrier, Done };

struct Thread {
  Fiber fiber;
  State state;
  unsigned offered, wanted_lane, received;
};

// The last use of a word of threadgroup memory. A phase lasts from one barrier to the next.
struct Uses {
  static constexpr int kSeveral = -1;
  int64_t write_phase = -1, read_phase = -1;
  int writer = 0, reader = 0;
};

class Group {
 public:
  static Group& mine() {
    thread_local const auto group = std::make_unique<Group>();
    return *group;
  }

  void run(const EmulatedKernel& kernel, const EmulatedLaunch& launch, unsigned group) {
    kernel_ = &kernel;
    launch_ = &launch;
    group_ = group;
    words_.resize(kernel.threadgroup_words);
    uses_.resize(kernel.threadgroup_words);
    first_phase_ = ++phase_;
    for (Thread& thread : threads_) {
      thread.fiber.start([] { mine().run_member(); });
      thread.state = State::Ready;
    }
    for (;; ++phase_) {
      for (int first = 0; first < kGroupThreads; first += kSimdLanes) run_simdgroup(first);
      const int waiting = count(State::AtBarrier, 0, kGroupThreads);
      if (waiting == 0) return;
      if (waiting < kGroupThreads) raise("only " + to_string(waiting) + " threads reach a barrier");
      for (Thread& thread : threads_) thread.state = State::Ready;
    }
  }

  unsigned shuffle(unsigned word, unsigned lane) {
    Thread& thread = threads_[member_];
    if (lane >= kSimdLanes) stop("a shuffle asks for lane " + to_string(lane));
    thread.offered = word;
    thread.wanted_lane = lane;
    pause(State::AtShuffle);
    return thread.received;
  }

  void pause(State state) {
    threads_[member_].state = state;
    threads_[member_].fiber.pause();
  }

  void watch(unsigned word, bool writes) {
    if (word >= uses_.size()) stop("overrun of threadgroup memory, at word " + to_string(word));
    Uses& uses = uses_[word];
    if ((uses.write_phase == phase_ && uses.writer != member_) ||
        (writes && uses.read_phase == phase_ && uses.reader != member_) ||
        (!writes && uses.write_phase < first_phase_)) {
      stop("a barrier is missing between two uses of threadgroup word " + to_string(word));
    }
    if (writes) {
      uses.write_phase = phase_;
      uses.writer = member_;
    } else {
      uses.reader = uses.read_phase == phase_ && uses.reader != member_ ? Uses::kSeveral : member_;
      uses.read_phase = phase_;
    }
  }

  // From a fiber, which an exception cannot leave.
  void stop(std::string&& error) {
    error_ = std::move(error);
    pause(State::Done);
  }

 private:
  void run_member() {
    kernel_->entry(launch_, words_.data(), group_, member_);
    pause(State::Done);
  }

  int count(State state, int first, int size) const {
    return std::count_if(threads_ + first, threads_ + first + size,
                         [&](const Thread& thread) { return thread.state == state; });
  }

  // Until each lane has ended or is at a barrier.
  void run_simdgroup(int first) {
    for (;;) {
      for (member_ = first; member_ < first + kSimdLanes; ++member_) {
        threads_[member_].fiber.resume();
        if (!error_.empty()) raise(std::exchange(error_, ""));
      }
      const int shuffling = count(State::AtShuffle, first, kSimdLanes);
      if (shuffling == 0) return;
      if (shuffling < kSimdLanes)
        raise("a shuffle has " + to_string(kSimdLanes - shuffling) + " inactive lanes");
      for (int i = first; i < first + kSimdLanes; ++i) {
        threads_[i].received = threads_[first + threads_[i].wanted_lane].offered;
      }
    }
  }

  [[noreturn]] void raise(const std::string& error) const {
    throw std::runtime_error("In group " + to_string(group_) + " of kernel " + kernel_->name +
                             ", " + error);
  }

  const EmulatedKernel* kernel_ = nullptr;
  const EmulatedLaunch* launch_ = nullptr;
  unsigned group_ = 0;
  int member_ = 0;
  Thread threads_[kGroupThreads];
  std::vector<unsigned> words_;
  std::vector<Uses> uses_;
  int64_t phase_ = 0, first_phase_ = 0;
  std::string error_;
};

}  // namespace

EmulatedLaunch emulated_launch(char* const* buffers, const long* extents, const void* params) {
  return {[](unsigned word, unsigned lane) { return Group::mine().shuffle(word, lane); },
          [] { Group::mine().pause(State::AtBarrier); },
          [](unsigned word, bool writes) { Group::mine().watch(word, writes); },
          [](unsigned slot, long offset, unsigned bytes) {
            Group::mine().stop("overrun or misalignment of buffer " + to_string(slot) + ": " +
                               to_string(bytes) + " bytes at " + to_string(offset));
          },
          buffers,
          extents,
          params};
}

void run_groups(const EmulatedKernel& kernel, const EmulatedLaunch& launch, int64_t first,
                int64_t end) {
  // Backwards, so that a kernel which counts on the order of its groups fails.
  for (int64_t group = end - 1; group >= first; --group) Group::mine().run(kernel, launch, group);
}

}  // namespace mpsx::gpu
