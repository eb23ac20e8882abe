// An mpsx generator is a base generator under mpsx's name. The default one is the base's default,
// so a seeded script draws the same numbers as it does on the base.
#pragma once

#include <ATen/core/Generator.h>

namespace mpsx {

const at::Generator& default_generator(c10::DeviceIndex index);
at::Generator new_generator(c10::DeviceIndex index);
// Raises for a generator of another device.
at::Generator base_generator(const at::Generator& generator);

}  // namespace mpsx
