#include "support/support.hpp"

#include <algorithm>
#include <random>

// Draws shapes, strides, offsets and overlaps, and compares assignments, reductions, gathers and scatters with plain
// host loops.

namespace {

using longs = std::vector<std::int64_t>;

/// Every index of a shape, in row-major order.
std::vector<longs> indices_of(const longs& extents) {
    std::vector<longs> found(1);
    for (const std::int64_t extent : extents) {
        std::vector<longs> next;
        for (const longs& start : found) {
            for (std::int64_t i = 0; i < extent; ++i) next.emplace_back(start).push_back(i);
        }
        found = next;
    }
    return found;
}

/// Elements of a flat buffer.
struct strided {
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> strides;
    std::int64_t offset = 0;

    /// Where the element at `index` lies, with broadcasting.
    [[nodiscard]] std::size_t at(const longs& index) const {
        std::int64_t place = offset;
        for (std::size_t axis = 0; axis < extents.size(); ++axis)
            place += extents[axis] == 1 ? 0 : strides[axis] * index[axis + index.size() - extents.size()];
        return static_cast<std::size_t>(place);
    }

    /// That for each index of `whole`.
    [[nodiscard]] std::vector<std::size_t> places(const longs& whole) const {
        std::vector<std::size_t> found;
        for (const longs& index : indices_of(whole)) found.push_back(at(index));
        return found;
    }

    template <class T>
    [[nodiscard]] kiln::gpu_view<T> of(const kiln::gpu_array<T>& buffer) const {
        kiln::detail::any_view place = any_view_of(buffer);
        place.layout = {.shape = extents, .offset = offset};
        std::ranges::copy(strides, place.layout.strides);
        return kiln::gpu_view<T>{place};
    }
};

class layouts {
public:
    static constexpr std::int64_t capacity = 32'768;

    std::int64_t below(std::int64_t limit) {
        return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(limit));
    }

    std::vector<std::int64_t> extents() {
        std::vector<std::int64_t> drawn(static_cast<std::size_t>(below(4)));
        for (std::int64_t& extent : drawn) extent = below(25) == 0 ? 0 : 1 + below(5);
        if (!drawn.empty() && below(2) == 0) drawn.back() = 16 * below(3) + below(2) * below(16);
        return drawn;
    }

    /// From `least` to `most` axes, all short.
    longs few(std::int64_t least, std::int64_t most) {
        longs drawn(static_cast<std::size_t>(least + below(most - least + 1)));
        for (std::int64_t& extent : drawn) extent = 1 + below(4);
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

/// One gather or scatter, on the device and on the host. Its target, its values, its indices and its mask are all views
/// of one buffer.
template <class T>
class rearrangement {
public:
    rearrangement(layouts& draw, const std::vector<T>& before)
        : buffer{kiln::to_gpu(before)}, expected{before}, draw_{draw}, before_{before}, extents_{draw.few(1, 3)},
          along_{static_cast<std::size_t>(draw.below(std::ssize(extents_)))} {
        if (draw.below(2) == 0) extents_[along_] = 16 + draw.below(16);
        a_ = draw.place(extents_);
    }

    void take() {
        const strided picks = draw_.place(draw_.few(0, 2));
        const auto first = static_cast<std::ptrdiff_t>(along_), count = std::ssize(picks.extents);
        longs result = extents_;
        result.insert(result.erase(result.begin() + first), picks.extents.begin(), picks.extents.end());
        assign(kiln::take(a_.of(buffer), indices(picks, extents_[along_]), kiln::axis(along_)), result,
               [&](longs index) {
                   const auto start = index.begin() + first;
                   const std::int64_t picked = position(picks.at({start, start + count}), extents_[along_]);
                   index.insert(index.erase(start, start + count), picked);
                   return before_[a_.at(index)];
               });
    }

    void take_along_axis() {
        longs result = extents_;
        result[along_] = 1 + draw_.below(20);
        longs given = result;
        for (std::size_t i = 0; i < given.size(); ++i) given[i] = i != along_ && draw_.below(4) == 0 ? 1 : given[i];
        const strided picks = draw_.place(given);
        assign(kiln::take_along_axis(a_.of(buffer), indices(picks, extents_[along_]), kiln::axis(along_)), result,
               [&](longs index) {
                   index[along_] = position(picks.at(index), extents_[along_]);
                   return before_[a_.at(index)];
               });
    }

    void roll() {
        const std::int64_t shift = draw_.below(80) - 40;
        assign(kiln::roll(a_.of(buffer), shift, kiln::axis(along_)), extents_, [&](longs index) {
            index[along_] = (index[along_] - shift + 40 * extents_[along_]) % extents_[along_];
            return before_[a_.at(index)];
        });
    }

    void tile() {
        longs repeats = extents_, result = extents_;
        for (std::size_t i = 0; i < result.size(); ++i) result[i] *= repeats[i] = 1 + draw_.below(2);
        assign(kiln::tile(a_.of(buffer), repeats), result, [&](longs index) {
            for (std::size_t i = 0; i < index.size(); ++i) index[i] %= extents_[i];
            return before_[a_.at(index)];
        });
    }

    void pad() {
        const std::int64_t ahead = draw_.below(4), behind = draw_.below(4), choice = draw_.below(5);
        const auto mode = static_cast<kiln::pad_mode>(choice % 4);
        const bool is_constant = choice == 4;
        longs result = extents_;
        for (std::int64_t& extent : result) extent += ahead + behind;
        const auto padded = is_constant ? kiln::pad(a_.of(buffer), {ahead, behind}, 7)
                                        : kiln::pad(a_.of(buffer), {ahead, behind}, mode);
        assign(padded, result, [&](longs index) {
            for (std::size_t i = 0; i < index.size(); ++i) {
                for (index[i] -= ahead; index[i] < 0 || index[i] >= extents_[i];) {
                    if (is_constant) return T{7};
                    index[i] = nearer(index[i], extents_[i] - 1, mode);
                }
            }
            return before_[a_.at(index)];
        });
    }

    void put() {
        const strided picks = draw_.place(draw_.few(0, 2)), values = draw_.place(draw_.few(0, 2));
        const auto to = a_.places(extents_), named = picks.places(picks.extents), from = values.places(values.extents);
        kiln::put(a_.of(buffer), indices(picks, std::ssize(to)), values.of(buffer));
        for (std::size_t i = 0; i < named.size(); ++i)
            expected[to[static_cast<std::size_t>(position(named[i], std::ssize(to)))]] = before_[from[i % from.size()]];
    }

    void scatter_add() {
        const strided picks = draw_.place(draw_.few(0, 2));
        longs selected = picks.extents;
        selected.insert(selected.end(), extents_.begin() + 1, extents_.end());
        const strided values = draw_.broadcastable(selected);
        kiln::scatter_add(a_.of(buffer), indices(picks, extents_[0]), values.of(buffer));
        for (const longs& index : indices_of(selected)) {
            const auto rest = index.begin() + std::ssize(picks.extents);
            longs place{position(picks.at({index.begin(), rest}), extents_[0])};
            place.insert(place.end(), rest, index.end());
            expected[a_.at(place)] += before_[values.at(index)];
        }
    }

    void copyto() {
        const strided values = draw_.broadcastable(extents_), mask = draw_.broadcastable(extents_);
        kiln::copyto(a_.of(buffer), values.of(buffer), mask.of(buffer) % 2 == 1);
        for (const longs& index : indices_of(extents_)) {
            if (before_[mask.at(index)] % 2 == 1) expected[a_.at(index)] = before_[values.at(index)];
        }
    }

    kiln::gpu_array<T> buffer;
    std::vector<T> expected;

private:
    /// Indices from `-extent` up to `extent`, made of the buffer's own elements.
    [[nodiscard]] kiln::expression<std::int64_t> indices(const strided& picks, std::int64_t extent) const {
        return kiln::astype<std::int64_t>(picks.of(buffer)) % (2 * extent) - extent;
    }

    /// The position that the index made of one element stands for.
    [[nodiscard]] std::int64_t position(std::size_t pick, std::int64_t extent) const { return before_[pick] % extent; }

    /// One step of padding, from outside 0 to `last` towards the inside.
    static std::int64_t nearer(std::int64_t i, std::int64_t last, kiln::pad_mode mode) {
        if (mode == kiln::pad_mode::edge || last == 0) return i < 0 ? 0 : last;
        if (mode == kiln::pad_mode::wrap) return i < 0 ? i + last + 1 : i - last - 1;
        const std::int64_t repeats_edge = mode == kiln::pad_mode::symmetric ? 1 : 0;
        return i < 0 ? -i - repeats_edge : 2 * last + repeats_edge - i;
    }

    void assign(const kiln::expression<T>& value, const longs& result, const std::function<T(longs)>& on_host) {
        REQUIRE(value.shape() == kiln::shape{result});
        const strided target = draw_.place(result);
        target.of(buffer) = value;
        for (const longs& index : indices_of(result)) expected[target.at(index)] = on_host(index);
    }

    layouts& draw_;
    const std::vector<T>& before_;
    longs extents_;
    std::size_t along_;
    strided a_;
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

TEMPLATE_TEST_CASE("gathers and scatters on random layouts give what a host loop gives", "[array]", std::uint8_t,
                   std::uint32_t) {
    using trial = rearrangement<TestType>;
    layouts draw;
    const auto before =
        test::table(layouts::capacity, [&](int) { return static_cast<TestType>(draw.below(INT64_MAX)); });
    const std::map<std::string, void (trial::*)()> operations{{"take", &trial::take},
                                                              {"take_along_axis", &trial::take_along_axis},
                                                              {"roll", &trial::roll},
                                                              {"tile", &trial::tile},
                                                              {"pad", &trial::pad},
                                                              {"put", &trial::put},
                                                              {"scatter_add", &trial::scatter_add},
                                                              {"copyto", &trial::copyto}};
    for (int round = 0; round < 25; ++round) {
        for (const auto& [name, run] : operations) {
            CAPTURE(round, name);
            trial drawn{draw, before};
            (drawn.*run)();
            REQUIRE((drawn.buffer.to_host() == drawn.expected));
        }
    }
}
