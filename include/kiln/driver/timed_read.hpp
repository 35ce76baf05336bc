#pragma once

#include <kiln/core/layout.hpp>
#include <kiln/driver/allocation.hpp>

#include <cstdint>
#include <mutex>

// NumPy would have read an operand when the expression was written down, so one that has changed since is refused.

namespace kiln::detail {

/// Whether this thread has written to `memory` after `time` in its history.
[[nodiscard]] inline bool is_written_since(allocation& memory, std::uint64_t time) {
    if (time >= memory.history.now()) return false;
    const std::lock_guard lock{memory.uses.mutex};
    return memory.history.last_by_this_thread() > time;
}

/// An expression's read of an operand, which must find what was there when the expression was made.
struct timed_read {
    allocation_ptr memory;
    std::uint64_t time;   ///< in the memory's history
    std::uint64_t epoch;  ///< the `capture_epoch` at that time
    kiln::shape shape;

    void check() const {
        if (is_written_since(*memory, time)) refuse("was written after the expression was made");
    }

    [[noreturn, KILN_COLD]] void refuse(const char* because) const {
        fail<argument_error>("this expression reads an array of shape {} that {}. Call eval(e) before the write to "
                             "keep the old values, or use live(e) for the current ones",
                             to_string(shape), because);
    }
};

}  // namespace kiln::detail
