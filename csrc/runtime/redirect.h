// Sends requests for another device's tensors to mpsx.
#pragma once

#include <c10/core/DeviceType.h>

namespace mpsx {

// For the rest of the process, except inside the base scope.
void redirect(c10::DeviceType type);

}  // namespace mpsx
