// What ATen's context asks of an accelerator.
#pragma once

namespace mpsx {

void register_hooks();

}  // namespace mpsx
