// Keeps compiled kernels between runs.
#pragma once

#include <functional>
#include <string>

namespace mpsx::gpu {

// What `make` gave for this key, now or in an earlier run. Where the cache cannot be used, it is
// made every time.
std::string cached_on_disk(const std::string& key, const std::function<std::string()>& make);

}  // namespace mpsx::gpu
