// Devices, streams and events: the base's, under mpsx's name.
#pragma once

#include <c10/core/Stream.h>

namespace mpsx {

void register_guard();

// The base's device for an mpsx one, or for the current one if it has no index. Raises if there
// is no such device.
c10::Device base_device(c10::Device device);
c10::Stream base_stream(c10::Stream stream);

}  // namespace mpsx
