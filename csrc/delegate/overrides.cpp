#include "csrc/delegate/overrides.h"

namespace mpsx {

void override_kernel(const c10::OperatorName& name, c10::DispatchKey key,
                     torch::CppFunction kernel) {
  struct Silent final : c10::WarningHandler {
    void process(const c10::Warning&) override {}
  } silent;
  const c10::WarningUtils::WarningHandlerGuard guard(&silent);
  // A library's registrations last as long as it does.
  auto* library = new torch::Library(torch::Library::IMPL, std::string(*name.getNamespace()), key,
                                     __FILE__, __LINE__);
  library->impl(c10::toString(name).c_str(), std::move(kernel));
}

}  // namespace mpsx
