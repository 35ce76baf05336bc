#include "support/support.hpp"

#include <algorithm>
#include <random>

// Draws shapes, strides, offsets and overlaps, and compares assignments and reductions with plain host loops.

namespace {

/// Elements of a flat buffer.
struct strided {
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> strides;
    std::int64_t offset = 0;

    /// Where the element at each row-major position of `whole` lies, with broadcasting.
    [[nodiscard]] std::vector<std::size_t> places(const std::vector<std::int64_t>& whole) const {
        std::vector<std::size_t> found{static_cast<std::size_t>(offset)};
        for (std::size_t axis = 0; axis < whole.size(); ++axis) {
            const std::size_t own = axis + extents.size() - whole.size();
            const std::int64_t stride = own < extents.size() && extents[own] != 1 ? strides[own] : 0;
            std::vector<std::size_t> next;
            for (const std::size_t start : found) {
                for (std::int64_t i = 0; i < whole[axis]; ++i)
                    next.push_back(start + static_cast<std::size_t>(i * stride));
            }
            found = next;
        }
        return found;
    }

    template <class T>
    [[nodiscard]] kiln::gpu_view<T> of(const kiln::gpu_array<T>& buffer) const {
        kiln::detail::window place = window_of(buffer);
        place.layout = {.shape = extents, .offset = offset};
        std::ranges::copy(strides, place.layout.strides);
        return kiln::gpu_view<T>{place};
    }
};

class layouts {
public:
    static constexpr std::int64_t capacity = 16'384;

    std::int64_t below(std::int64_t limit) {
        return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(limit));
    }

    std::vector<std::int64_t> extents() {
        std::vector<std::int64_t> drawn(static_cast<std::size_t>(below(4)));
        for (std::int64_t& extent : drawn) extent = below(25) == 0 ? 0 : 1 + below(5);
        if (!drawn.empty() && below(2) == 0) drawn.back() = 16 * below(3) + below(2) * below(16);
        return drawn;
    }

    /// Half are row-major and aligned. The rest are permuted, stepped, reversed and offset. All start near the front
    /// of the buffer, so they often overlap.
    strided place(const std::vector<std::int64_t>& extents) {
        const bool is_plain = below(2) == 0;
        std::vector<std::size_t> order(extents.size());
        std::iota(order.rbegin(), order.rend(), 0);
        if (!is_plain) std::ranges::shuffle(order, random_);
        strided drawn{extents, std::vector<std::int64_t>(extents.size()), is_plain ? 16 * below(3) : below(40)};
        std::int64_t stride = 1;
        for (const std::size_t axis : order) {
            stride *= is_plain ? 1 : 1 + below(2);
            const bool is_reversed = !is_plain && extents[axis] > 0 && below(3) == 0;
            drawn.strides[axis] = is_reversed ? -stride : stride;
            drawn.offset += is_reversed ? stride * (extents[axis] - 1) : 0;
            stride *= std::max<std::int64_t>(extents[axis], 1);
        }
        return drawn;
    }

    strided broadcastable(std::vector<std::int64_t> extents) {
        if (!extents.empty() && below(4) == 0) extents.erase(extents.begin());
        for (std::int64_t& extent : extents) extent = below(5) == 0 ? 1 : extent;
        return place(extents);
    }

private:
    std::mt19937_64 random_{2026};
};

}  // namespace

TEMPLATE_TEST_CASE("random layouts give what a host loop gives", "[array]", std::uint8_t, std::uint32_t,
                   std::uint64_t) {
    layouts draw;
    const auto before =
        test::table(layouts::capacity, [&](int) { return static_cast<TestType>(draw.below(INT64_MAX)); });
    const auto original = kiln::to_gpu(before);
    for (int trial = 0; trial < 300; ++trial) {
        const std::vector<std::int64_t> extents = draw.extents();
        const strided target = draw.place(extents), a = draw.broadcastable(extents), b = draw.broadcastable(extents);
        CAPTURE(trial, extents, target.strides, target.offset, a.extents, a.strides, a.offset, b.extents, b.strides,
                b.offset);
        const auto to = target.places(extents), from_a = a.places(extents), from_b = b.places(extents);

        const auto buffer = original;  // NOLINT(performance-unnecessary-copy-initialization): views of it write
        target.of(buffer) += a.of(buffer) * 3 - b.of(buffer);
        auto expected = before;
        for (std::size_t i = 0; i < to.size(); ++i)
            expected[to[i]] = static_cast<TestType>(before[to[i]] + before[from_a[i]] * 3 - before[from_b[i]]);
        REQUIRE((buffer.to_host() == expected));

        if (extents.empty()) continue;
        const auto along = static_cast<std::size_t>(draw.below(std::ssize(extents)));
        std::vector<std::int64_t> kept = extents;
        kept[along] = 1;
        const kiln::detail::layout results = kiln::detail::row_major(kept);
        const auto into = strided{kept, {results.strides, results.strides + kept.size()}}.places(extents);
        std::vector<std::uint64_t> sums(static_cast<std::size_t>(results.size()));
        for (std::size_t i = 0; i < to.size(); ++i)
            sums[into[i]] += static_cast<TestType>(before[to[i]] ^ before[from_a[i]]);
        REQUIRE(sum(target.of(original) ^ a.of(original), kiln::axis(along)).to_host() == sums);
    }
}
