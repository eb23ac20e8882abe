#include "csrc/runtime/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "csrc/runtime/poison.h"

namespace mpsx {
namespace {

char* next_page(char* address) {
  return reinterpret_cast<char*>(Heap::whole_pages(reinterpret_cast<uintptr_t>(address)));
}

}  // namespace

void Heap::insert(char* start, size_t bytes) {
  if (bytes == 0) return;
  by_address_.emplace(start, bytes);
  by_size_.emplace(bytes, start);
}

void Heap::erase(char* start, size_t bytes) {
  by_address_.erase(start);
  by_size_.erase({bytes, start});
}

char* Heap::take(size_t bytes) {
  const auto best = by_size_.lower_bound({bytes, nullptr});
  if (best == by_size_.end()) return nullptr;
  const auto [size, start] = *best;
  erase(start, size);
  insert(start + bytes, size - bytes);
  return start;
}

void Heap::give(char* start, size_t bytes) {
  if (const auto after = by_address_.find(start + bytes); after != by_address_.end()) {
    bytes += after->second;
    erase(after->first, after->second);
  }
  if (const auto next = by_address_.lower_bound(start); next != by_address_.begin()) {
    if (const auto [before, size] = *std::prev(next); before + size == start) {
      erase(before, size);
      start = before;
      bytes += size;
    }
  }
  insert(start, bytes);
}

bool Heap::grow(size_t bytes) {
  // One page more, to trim to a huge page's alignment.
  void* mapping =
      mmap(nullptr, bytes + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return false;
  char* first = static_cast<char*>(mapping);
  // Mappings are placed downwards, so the higher choice tends to adjoin the previous one.
  char* start = next_page(first + 1);
  munmap(first, start - first);
  if (start != first + kPage) munmap(start + bytes, first + kPage - start);
#if defined(MADV_HUGEPAGE)
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  poison(start, bytes);
  give(start, bytes);
  return true;
}

size_t Heap::release(size_t bytes) {
  const std::vector ranges(by_size_.lower_bound({kPage, nullptr}), by_size_.end());
  size_t released = 0;
  for (const auto& [size, start] : ranges) {
    if (released >= bytes) break;
    char* first = next_page(start);
    const size_t pages = std::min<size_t>((start + size - first) / kPage * kPage,
                                          whole_pages(std::min(size, bytes - released)));
    if (pages == 0 || munmap(first, pages) != 0) continue;
    unpoison(first, pages);
    erase(start, size);
    insert(start, first - start);
    insert(first + pages, start + size - first - pages);
    released += pages;
  }
  return released;
}

}  // namespace mpsx
