#include "csrc/runtime/routes.h"

#include <pthread.h>

#include <mutex>
#include <set>
#include <utility>

namespace mpsx {
namespace {

std::mutex mutex;
std::set<RouteLog*>& logs = *new std::set<RouteLog*>;
thread_local std::string latest_native;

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

void RouteLog::native_ran_on_cpu() {
  if (!latest_native.empty()) record(Route::OnCpu, std::exchange(latest_native, ""), "");
}

void RouteLog::add_to_all(Route route, std::string_view name, std::string_view overload) {
  std::string key(name);
  if (!overload.empty()) key.append(".").append(overload);
  if (route == Route::Native) latest_native = key;
  const std::lock_guard lock(mutex);
  for (RouteLog* log : logs) ++log->counts_[int(route)][key];
}

}  // namespace mpsx
