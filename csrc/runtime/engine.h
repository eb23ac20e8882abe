// The engine that this process runs on.
#pragma once

#include <string>

#include "csrc/plan/engine.h"

namespace mpsx {

// Registers the device. Raises if the engine is unknown or cannot start.
void start_engine(const std::string& name, int devices, const std::string& nvrtc_path);
Engine& engine();

void raise_if(Fault fault);
// For wherever the caller may have waited for the device.
inline void raise_late_fault() { raise_if(engine().take_late_fault()); }

}  // namespace mpsx
