// mpsx memory is a base storage: the context of every mpsx DataPtr is a counted reference to the
// base's StorageImpl. Aliases reuse that storage, so they keep the memory alive.
#pragma once

#include <c10/core/Storage.h>

namespace mpsx {

c10::Allocator* allocator();
void register_allocator();

c10::Storage base_storage(const c10::Storage& storage);
bool is_over(const c10::Storage& storage, const c10::Storage& of_base);
// An mpsx storage that owns this one of the base.
c10::Storage adopt(c10::Storage of_base);
// Follows the base storage after a base's kernel may have resized it.
void refresh(const c10::Storage& storage);

// Keeps the bytes that both sizes have.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace mpsx
