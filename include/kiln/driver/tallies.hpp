#pragma once

#include <kiln/core/statistics.hpp>
#include <kiln/platform/process_wide.hpp>

#include <atomic>
#include <cstdint>

// The counts behind `statistics()`.

namespace kiln {
namespace detail {

inline constexpr process_wide<counters, "counters"> process_counters;

/// A count that threads add to without ordering anything else.
class tally {
public:
    constexpr explicit tally(std::uint64_t counters::* which) noexcept : which_{which} {}

    void add(std::uint64_t amount = 1) const noexcept { count().fetch_add(amount, std::memory_order_relaxed); }
    void subtract(std::uint64_t amount) const noexcept { count().fetch_sub(amount, std::memory_order_relaxed); }
    [[nodiscard]] std::uint64_t value() const noexcept { return count().load(std::memory_order_relaxed); }

private:
    [[nodiscard]] std::atomic_ref<std::uint64_t> count() const noexcept {
        return std::atomic_ref<std::uint64_t>{(*process_counters).*which_};
    }

    std::uint64_t counters::* which_;
};

namespace tallies {
inline constexpr tally kernel_launches{&counters::kernel_launches};
inline constexpr tally compilations{&counters::compilations};
inline constexpr tally disk_cache_hits{&counters::disk_cache_hits};
inline constexpr tally bytes_in_use{&counters::bytes_in_use};
inline constexpr tally allocations{&counters::allocations};
inline constexpr tally copies{&counters::copies};
inline constexpr tally fills{&counters::fills};
}  // namespace tallies

}  // namespace detail

/// A snapshot of the counts. It needs no GPU and waits for nothing.
[[nodiscard]] inline counters statistics() noexcept {
    using namespace detail::tallies;
    return {kernel_launches.value(),
            compilations.value(),
            disk_cache_hits.value(),
            bytes_in_use.value(),
            allocations.value(),
            copies.value(),
            fills.value()};
}

}  // namespace kiln
