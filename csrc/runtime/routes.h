// Counts which way operators ran, for torch.mpsx.routes().
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace mpsx {

// The last is not a route of its own: it counts again the calls that a GPU engine left to the CPU.
enum class Route { Native, Delegated, Copied, OnCpu };

class RouteLog {
 public:
  using Counts = std::map<std::string, int64_t>;

  ~RouteLog() { stop(); }
  void start();
  void stop();
  Counts counts(Route route) const;

  // Costs one load while no log is running.
  static void record(Route route, std::string_view name, std::string_view overload) {
    if (running_.load(std::memory_order_relaxed)) add_to_all(route, name, overload);
  }
  // Of this thread's latest native call.
  static void native_ran_on_cpu();

 private:
  static void add_to_all(Route route, std::string_view name, std::string_view overload);

  static inline std::atomic<bool> running_ = false;
  std::array<Counts, 4> counts_;
};

// For one of the structs in at::_ops.
template <typename Op>
void record_native() {
  RouteLog::record(Route::Native, Op::name, Op::overload_name);
}

}  // namespace mpsx
