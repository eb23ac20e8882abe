#include "csrc/runtime/routes.h"

#include <pthread.h>

#include <mutex>
#include <set>

namespace mpsx {
namespace {

std::mutex mutex;
std::set<RouteLog*>& logs = *new std::set<RouteLog*>;

}  // namespace

void RouteLog::start() {
  // A DataLoader may fork while another thread counts.
  static constexpr auto unlock = [] { mutex.unlock(); };
  [[maybe_unused]] static const int once = pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  const std::lock_guard lock(mutex);
  logs.insert(this);
  running_ = true;
}

void RouteLog::stop() {
  const std::lock_guard lock(mutex);
  logs.erase(this);
  running_ = !logs.empty();
}

RouteLog::Counts RouteLog::counts(Route route) const {
  const std::lock_guard lock(mutex);
  return counts_[int(route)];
}

void RouteLog::add_to_all(Route route, std::string_view name, std::string_view overload) {
  std::string key(name);
  if (!overload.empty()) key.append(".").append(overload);
  const std::lock_guard lock(mutex);
  for (RouteLog* log : logs) ++log->counts_[int(route)][key];
}

}  // namespace mpsx
