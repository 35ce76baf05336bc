#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/footprint.hpp>
#include <kiln/driver/detail/ordering/tracked_resource.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

// The reads and writes that an operation declares, from which its order is worked out.

namespace kiln::detail {

/// What an operation does to a resource.
struct access {
    tracked_resource* resource;
    bool writes;
    bool replaces;    ///< it writes every byte, so nothing of the old contents remains
    coverage covers;  ///< of `part`, by a write
    footprint part;   ///< that it may touch. It is good only until the operation is queued or recorded.

    access() = default;
    access(tracked_resource* to, bool is_write, bool is_whole = false, const footprint& within = everything,
           coverage how_much = coverage::unknown) noexcept
        : resource{to}, writes{is_write}, replaces{is_whole}, covers{is_whole ? coverage::all : how_much},
          part{within} {}

    [[nodiscard]] bool may_read() const noexcept { return !writes || covers == coverage::unknown; }
    [[nodiscard]] const footprint& written() const noexcept { return replaces ? everything : part; }
};

/// Sorts `accesses` by address, and merges those to one resource. It is quick if they are sorted already.
[[nodiscard]] inline span<access> merged(span<access> accesses) noexcept {
    const auto rank_of = [](access use) { return reinterpret_cast<std::uintptr_t>(use.resource); };
    std::size_t count = 0;
    for (const access next : accesses) {
        std::size_t at = count;
        while (at > 0 && rank_of(accesses[at - 1]) > rank_of(next)) --at;
        if (at > 0 && accesses[at - 1].resource == next.resource) {
            access& known = accesses[at - 1];
            known = {next.resource, known.writes || next.writes, known.replaces && next.replaces};
            continue;
        }
        for (std::size_t i = count++; i > at; --i) accesses[i] = accesses[i - 1];
        accesses[at] = next;
    }
    return accesses.first(count);
}

/// `accesses`, and those that they amount to where several resources stand for the same bytes.
[[nodiscard]] inline span<access> with_aliases(span<access> accesses, shared_ptr<void>& storage) {
    for (const access& each : accesses) {
        if (const alias_finder find = each.resource->find_aliases.load(std::memory_order_relaxed))
            return find(accesses, storage);
    }
    return accesses;
}

}  // namespace kiln::detail
