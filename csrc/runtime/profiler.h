// Lets torch.profiler time operators on the device.
#pragma once

namespace mpsx {

void register_profiler();

}  // namespace mpsx
