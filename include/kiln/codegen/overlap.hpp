#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/core/arithmetic.hpp>
#include <kiln/core/bounded_vector.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace kiln::detail {

/// Decides whether two windows share a byte.
///
/// Counted from its lowest address, a byte of `a` is at a sum of strides times indices, and likewise one of `b` from
/// its highest. They coincide when the two sums together make up the distance between those addresses. That is a
/// knapsack problem, but taking the largest stride first leaves few choices for the layouts that slicing makes.
class overlap_search {
public:
    overlap_search(const window& a, const window& b) noexcept {
        const auto [a_low, a_high] = add(a);
        const auto [b_low, b_high] = add(b);
        distance_ = a_high < b_low ? -1 : b_high - a_low;
    }

    /// True also if the search gives up.
    [[nodiscard]] bool may_overlap() noexcept { return reaches(0, distance_, total_); }

private:
    struct progression {
        std::int64_t stride;  // in bytes
        std::int64_t last;    // the highest index
    };

    /// Returns the lowest and the highest byte.
    [[gnu::noinline]] std::pair<std::int64_t, std::int64_t> add(const window& place) noexcept {
        auto low = static_cast<std::int64_t>(place.address());
        const std::int64_t before = total_;
        add({1, place.type.size - 1});
        for (std::size_t axis = 0; axis < place.layout.rank(); ++axis) {
            const std::int64_t stride = place.layout.strides[axis] * place.type.size;
            const std::int64_t last = place.layout.shape.begin()[axis] - 1;
            if (stride < 0) low += stride * last;
            add({magnitude(stride), last});
        }
        return {low, low + total_ - before};
    }

    void add(progression next) noexcept {
        if (next.stride == 0 || next.last == 0) return;
        total_ += next.stride * next.last;
        for (progression& known : terms_) {
            if (known.stride == next.stride) {
                known.last += next.last;
                return;
            }
            if (known.stride < next.stride) std::swap(known, next);
        }
        terms_.push_back(next);
    }

    /// Whether the terms from `first` on, which sum to at most `most`, can sum to `wanted`.
    [[gnu::noinline]] bool reaches(std::size_t first, std::int64_t wanted, std::int64_t most) noexcept {
        if (wanted < 0 || wanted > most) return false;
        if (first == terms_.size() || --patience_ < 0) return true;
        const auto [stride, last] = terms_[first];
        const std::int64_t rest = most - stride * last;
        for (std::int64_t i = least_of(wanted / stride, last); i >= 0 && wanted - i * stride <= rest; --i) {
            if (reaches(first + 1, wanted - i * stride, rest)) return true;
        }
        return false;
    }

    bounded_vector<progression, 2 * max_rank + 1> terms_;  // by descending stride
    std::int64_t total_ = 0;
    std::int64_t distance_ = 0;
    int patience_ = 1000;
};

[[nodiscard, gnu::noinline]] inline bool may_overlap(const window& a, const window& b) noexcept {
    return a.layout.size() != 0 && b.layout.size() != 0 && overlap_search{a, b}.may_overlap();
}

}  // namespace kiln::detail
