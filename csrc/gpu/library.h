// A shared library that is loaded at run time, and for ever.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace mpsx::gpu {

class Library {
 public:
  explicit Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
    if (!handle_) throw std::runtime_error(dlerror());
  }

  template <typename T>
  T* find(const std::string& name) const {
    void* symbol = dlsym(handle_, name.c_str());
    if (!symbol) throw std::runtime_error("A library is too old to have " + name);
    return reinterpret_cast<T*>(symbol);
  }

 private:
  void* const handle_;
};

}  // namespace mpsx::gpu
