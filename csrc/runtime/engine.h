// The engine that this process runs on.
#pragma once

#include <string>

#include "csrc/plan/engine.h"

namespace mpsx {

// Registers the device. Raises if the engine is unknown or cannot start.
void start_engine(const std::string& name);
Engine& engine();

}  // namespace mpsx
