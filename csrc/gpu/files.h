// Whole files, and directories that remove themselves.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace mpsx::gpu {

// Empty if it cannot be read.
inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

inline void write_file(const std::filesystem::path& path, const std::string& contents) {
  if (!(std::ofstream(path, std::ios::binary) << contents << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "Cannot write " + path.string());
  }
}

// Private to the user.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path())
      : path(make((parent / "mpsx-XXXXXX").string())) {}
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::filesystem::path path;

 private:
  static std::string make(std::string pattern) {
    if (mkdtemp(pattern.data())) return pattern;
    throw std::system_error(errno, std::generic_category(), "Cannot make " + pattern);
  }
};

}  // namespace mpsx::gpu
