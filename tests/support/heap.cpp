#include "support/heap.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

constinit std::atomic<long> blocks = 0;
constinit std::atomic<long> bytes = 0;

void count(void* block, long sign) noexcept {
    if (block == nullptr || test::heap::is_in_driver) return;
    blocks += sign;
    bytes += sign * static_cast<long>(malloc_usable_size(block));
}

}  // namespace

long test::heap::live_blocks() noexcept { return blocks; }
long test::heap::live_bytes() noexcept { return bytes; }

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
    using test::heap::refuses;
    if (!test::heap::is_in_driver && refuses != nullptr && refuses()) return nullptr;
    void* const block = std::malloc(size);
    count(block, 1);
    return block;
}

void* operator new(std::size_t size) {
    if (void* const block = operator new(size, std::nothrow)) return block;
    throw std::bad_alloc{};
}

void operator delete(void* block) noexcept {
    count(block, -1);
    std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
