#include "csrc/delegate/base.h"

namespace mpsx {
namespace {

const Base* current_base = nullptr;
thread_local int scope_depth = 0;

}  // namespace

const Base& base() { return *current_base; }
void set_base(const Base& chosen) { current_base = &chosen; }

BaseScope::BaseScope() { ++scope_depth; }
BaseScope::~BaseScope() { --scope_depth; }
bool BaseScope::is_active() { return scope_depth > 0; }

}  // namespace mpsx
