// Address ranges mapped from the system, which are split to fit and joined again when free.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

namespace mpsx {

// Not thread-safe. It keeps nothing in the memory itself, so any free page can be given back.
class Heap {
 public:
  // Memory is mapped and released in huge pages.
  static constexpr size_t kPage = 2 << 20;
  static constexpr size_t whole_pages(size_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

  // From the smallest free range that is large enough, or null.
  char* take(size_t bytes);
  void give(char* start, size_t bytes);
  // Adds whole pages. Returns false if the system has none.
  bool grow(size_t bytes);
  // Unmaps free pages, from the smallest ranges, until `bytes` have gone. Returns how many did.
  size_t release(size_t bytes);

 private:
  void insert(char* start, size_t bytes);
  void erase(char* start, size_t bytes);

  std::map<char*, size_t> by_address_;
  std::set<std::pair<size_t, char*>> by_size_;
};

}  // namespace mpsx
