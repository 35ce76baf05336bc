#pragma once

#include <atomic>
#include <cstdint>

namespace kiln {

/// What kiln has done in this process, over all threads and contexts.
struct counters {
    std::uint64_t kernel_launches = 0;
    std::uint64_t compilations = 0;     ///< runs of NVRTC
    std::uint64_t disk_cache_hits = 0;  ///< compilations that the disk cache saved
    std::uint64_t bytes_in_use = 0;     ///< device memory that live objects hold, without the pool's reserve
    std::uint64_t allocations = 0;      ///< requests for device memory
};

namespace detail {

/// A count that threads add to without ordering anything else.
class tally {
public:
    void add(std::uint64_t amount = 1) noexcept { value_.fetch_add(amount, std::memory_order_relaxed); }
    void subtract(std::uint64_t amount) noexcept { value_.fetch_sub(amount, std::memory_order_relaxed); }
    [[nodiscard]] std::uint64_t value() const noexcept { return value_.load(std::memory_order_relaxed); }

private:
    std::atomic<std::uint64_t> value_ = 0;
};

namespace tallies {
inline constinit tally kernel_launches, compilations, disk_cache_hits, bytes_in_use, allocations;
}  // namespace tallies

}  // namespace detail

/// A snapshot of the counts. It needs no GPU and waits for nothing.
[[nodiscard]] inline counters statistics() noexcept {
    using namespace detail::tallies;
    return {kernel_launches.value(), compilations.value(), disk_cache_hits.value(), bytes_in_use.value(),
            allocations.value()};
}

}  // namespace kiln
