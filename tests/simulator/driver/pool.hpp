#pragma once

#include "driver/streams.hpp"

#include <algorithm>
#include <set>

// The accounting of device memory. Addresses are never used twice, so what gets reused is capacity.

namespace kiln::simulator {

inline constexpr word allocation_granularity = 256;

class device_capacity {
public:
    explicit device_capacity(word bytes) noexcept : total_{bytes}, free_{bytes} {}

    [[nodiscard]] word total() const noexcept { return total_; }
    [[nodiscard]] word free() const noexcept { return free_; }

    /// What an allocation of `bytes` occupies.
    [[nodiscard]] word footprint(word bytes) const {
        if (bytes > total_) run_out(bytes);
        return round_up(bytes, allocation_granularity);
    }

    void take(word bytes) {
        if (bytes > free_) run_out(bytes);
        free_ -= bytes;
    }

    void give_back(word bytes) noexcept { free_ += bytes; }

private:
    [[noreturn]] void run_out(word bytes) const {
        fail(CUDA_ERROR_OUT_OF_MEMORY, "out of memory: ", bytes, " more bytes are needed, and ", free_, " are free");
    }

    word total_;
    word free_;
};

/// Reserves capacity from a device, and keeps what is freed for the allocations that are ordered after the free.
class memory_pool {
public:
    memory_pool(int on_device, device_capacity& capacity) noexcept : device{on_device}, capacity_{capacity} {}
    memory_pool(const memory_pool&) = delete;
    memory_pool& operator=(const memory_pool&) = delete;
    ~memory_pool() { capacity_.give_back(reserved_); }

    [[nodiscard]] word reserved() const noexcept { return reserved_; }
    [[nodiscard]] word used() const noexcept { return used_; }

    void allocate(word bytes, const prerequisites& after) {
        const word needed = capacity_.footprint(bytes);
        word available = idle();
        for (const queued_free& each : frees_) available += after.includes(each.place) ? each.bytes : 0;
        const word growth = needed - std::min(needed, available);
        capacity_.take(growth);
        reserved_ += growth;
        used_ += needed;
        most_reserved = std::max(most_reserved, reserved_);
        most_used = std::max(most_used, used_);

        word left = needed;
        for (queued_free& each : frees_) {
            const word reused = after.includes(each.place) ? std::min(left, each.bytes) : 0;
            each.bytes -= reused;
            left -= reused;
        }
    }

    void free(word bytes) { used_ -= capacity_.footprint(bytes); }

    void free_at(const mark& place, word bytes) {
        free(bytes);
        frees_.push_back({place, capacity_.footprint(bytes)});
    }

    void trim_to(word bytes_to_keep) {
        const word released = std::min(idle(), reserved_ - std::min(reserved_, bytes_to_keep));
        reserved_ -= released;
        capacity_.give_back(released);
    }

    const int device;
    bool is_default = false;
    word release_threshold = 0;
    word most_reserved = 0;
    word most_used = 0;
    std::set<int> peers;  ///< the other devices that may access it

private:
    struct queued_free {
        mark place;
        word bytes;
    };

    /// The bytes that no queued work can still be using.
    word idle() {
        std::erase_if(frees_, [](const queued_free& each) { return each.bytes == 0 || each.place.is_reached(); });
        word busy = used_;
        for (const queued_free& each : frees_) busy += each.bytes;
        return reserved_ - busy;
    }

    device_capacity& capacity_;
    word reserved_ = 0;
    word used_ = 0;
    std::vector<queued_free> frees_;
};

}  // namespace kiln::simulator
