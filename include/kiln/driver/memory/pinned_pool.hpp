#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/context.hpp>
#include <kiln/driver/memory/pinned_memory.hpp>

#include <cstddef>
#include <mutex>
#include <utility>

// A caching allocator for `pinned_memory`.

namespace kiln {
namespace detail {

struct pinned_pool_state {
    struct entry {
        allocation_ptr block;  ///< its `bytes` are those of the latest request
        std::size_t capacity;

        /// Whether only the pool has it, and no work uses it.
        [[nodiscard]] bool is_idle() const {
            if (!is_sole_owner(block)) return false;
            const std::lock_guard lock{block->uses.mutex};
            return block->uses.is_idle();
        }
    };

    pinned_pool_state(context_ptr in, unsigned with) noexcept : context{std::move(in)}, flags{with} {}

    context_ptr context;
    unsigned flags;
    std::mutex mutex;
    vector<entry> entries;
};

}  // namespace detail

/// Keeps page-locked memory for reuse, since pinning is slow. A block comes back when its last handle is gone and its
/// work has finished. Copies of the pool share its blocks, which may outlive it.
class pinned_pool : public detail::shared_handle<detail::pinned_pool_state> {
    using entry = detail::pinned_pool_state::entry;

public:
    explicit pinned_pool(const kiln::context& in = kiln::context::current(), const pinned_options& options = {})
        : shared_handle{detail::make_counted<detail::pinned_pool_state>(state_of(in), detail::flags_of(options))} {}

    /// Uninitialised: the smallest idle block that is at most twice too large, or a new one. Throws `out_of_memory` if
    /// there is no room for that even after a `trim`.
    [[nodiscard]] pinned_memory allocate(detail::any_integer bytes) const {
        const std::size_t size = detail::checked_bytes(bytes);
        if (const detail::allocation_ptr block = idle_block(size); block != nullptr) return pinned_memory{block};
        const detail::allocation_ptr block = new_block(size);
        const std::lock_guard lock{state().mutex};
        state().entries.push_back({block, size});
        return pinned_memory{block};
    }

    /// The bytes that wait to be used again.
    [[nodiscard]] std::size_t idle_bytes() const {
        const std::lock_guard lock{state().mutex};
        std::size_t total = 0;
        for (const entry& each : state().entries) total += each.is_idle() ? each.capacity : 0;
        return total;
    }

    /// Gives those bytes back to the system.
    void trim() const {
        const std::lock_guard lock{state().mutex};
        detail::vector<entry> kept;
        for (const entry& each : state().entries) {
            if (!each.is_idle()) kept.push_back(each);
        }
        state().entries.swap(kept);
    }

private:
    /// Null if no idle block fits.
    [[nodiscard]] detail::allocation_ptr idle_block(std::size_t size) const {
        const std::lock_guard lock{state().mutex};
        const entry* best = nullptr;
        for (const entry& each : state().entries) {
            const bool fits = each.capacity >= size && each.capacity / 2 <= size;
            if (fits && (best == nullptr || each.capacity < best->capacity) && each.is_idle()) best = &each;
        }
        if (best == nullptr) return nullptr;
        best->block->bytes = size;
        best->block->checks = {};
        best->block->checker = nullptr;
        return best->block;
    }

    /// Not under the lock: pinning is slow, and first releases what was retired, which runs the user's destructors.
    [[nodiscard, KILN_COLD]] detail::allocation_ptr new_block(std::size_t size) const {
        try {
            return detail::allocate_pinned(state().context, size, state().flags);
        } catch (const out_of_memory&) {
            trim();
        }
        return detail::allocate_pinned(state().context, size, state().flags);
    }
};

}  // namespace kiln
