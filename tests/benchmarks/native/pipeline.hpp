#pragma once

#include "worker.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace bench {

/// Doubles values that lie in pinned memory, a chunk at a time, through two buffers on the device. It records no event
/// and waits for none: kiln orders the streams by the buffers that they share.
class pipeline {
public:
    /// The number of values is a multiple of that of the chunks.
    explicit pipeline(const std::vector<float>& values) : length_{values.size() / chunks} {
        for (std::size_t i = 0; i < chunks; ++i) {
            pinned_.emplace_back(length_ * sizeof(float));
            std::copy_n(&values[i * length_], length_, pinned_.back().span<float>().begin());
        }
    }

    /// Of the result.
    [[nodiscard]] kiln::shape shape() const { return {chunks, length_}; }

    /// Repeats the kernel of a chunk as often as makes the kernels take as long as the copies.
    void balance() {
        auto out = kiln::empty<float>(shape());
        const kiln::stream alone{out.context()};
        const kiln::stream_scope on{alone};
        const auto seconds_for_all = [&](const auto& step) {
            const auto all = repeated([&] {
                for (std::size_t i = 0; i < chunks; ++i) step(i);
            });
            const auto wait = [&] { alone.synchronize(); };
            return std::ranges::min(time_batches(wait, {{"", all, {}, {}}}, {.batches = 3, .calls = 1})[0]);
        };
        const double copying = seconds_for_all([&](std::size_t i) { fetch(i); });
        // A kernel is quicker when it is repeated, since its chunk is then in the cache.
        for (int round = 0; round < 3; ++round) {
            const double computing = seconds_for_all([&](std::size_t i) { compute(i, out); });
            repeats_ = std::max(1, static_cast<int>(std::lround(repeats_ * copying / computing)));
        }
    }

    /// The two streams may be the same.
    void run(const kiln::gpu_view<float>& out, const kiln::stream& copies, const kiln::stream& kernels) const {
        for (std::size_t i = 0; i < chunks; ++i) {
            {
                const kiln::stream_scope on{copies};
                fetch(i);
            }
            const kiln::stream_scope on{kernels};
            compute(i, out);
        }
    }

private:
    static constexpr std::size_t chunks = 16;

    void fetch(std::size_t chunk) const { buffers_[chunk % 2].copy_from(pinned_[chunk]); }

    void compute(std::size_t chunk, const kiln::gpu_view<float>& out) const {
        const kiln::gpu_view<float> part = out(chunk);
        for (int i = 0; i < repeats_; ++i) part.assign(2 * buffers_[chunk % 2]);
    }

    std::size_t length_;
    std::vector<kiln::pinned_memory> pinned_;
    kiln::gpu_view<float> buffers_[2] = {kiln::empty<float>({length_}), kiln::empty<float>({length_})};
    int repeats_ = 1;
};

}  // namespace bench
