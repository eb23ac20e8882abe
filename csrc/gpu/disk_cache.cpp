// An entry is named for its key's digest, and holds a digest of that name and its contents, then
// the contents. It is written aside and renamed, so no process ever sees half of one.
#include "csrc/gpu/disk_cache.h"

#include <c10/util/hash.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "csrc/gpu/files.h"

namespace mpsx::gpu {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> variable(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? std::optional<fs::path>(value) : std::nullopt;
}

std::optional<fs::path> chosen_directory() {
  if (const auto given = variable("MPSX_CACHE_DIR")) return given;
  if (const auto caches = variable("XDG_CACHE_HOME")) return *caches / "torch-mpsx";
  if (const auto home = variable("HOME")) return *home / ".cache" / "torch-mpsx";
  return std::nullopt;
}

// Entries are code that we run, so nobody else may be able to write them.
std::optional<fs::path> private_directory() {
  const auto chosen = chosen_directory();
  if (!chosen) return std::nullopt;
  std::error_code ignored;
  fs::create_directories(*chosen, ignored);
  const fs::path path = *chosen / "kernels";
  mkdir(path.c_str(), S_IRWXU);
  struct stat status;
  const bool is_private = lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                          status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO));
  return is_private ? std::optional(path) : std::nullopt;
}

std::string digest(const std::string& text) { return c10::sha1(text).str(); }

}  // namespace

std::string cached_on_disk(const std::string& key, const std::function<std::string()>& make) {
  const auto directory = private_directory();
  if (!directory) return make();
  const std::string name = digest(key), entry = read_file(*directory / name);
  if (entry.size() > name.size()) {
    const std::string contents = entry.substr(name.size());
    if (entry.starts_with(digest(name + contents))) return contents;
  }
  const std::string contents = make();
  try {
    const TemporaryDirectory aside(*directory);
    write_file(aside.path / name, digest(name + contents) + contents);
    fs::rename(aside.path / name, *directory / name);
  } catch (const std::system_error&) {
    // A full or read-only disk only costs the next run its time.
  }
  return contents;
}

}  // namespace mpsx::gpu
