#pragma once

#include <kiln/codegen/program.hpp>
#include <kiln/core/arithmetic.hpp>
#include <kiln/core/bounded_vector.hpp>
#include <kiln/core/span.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

// A plan is a program, the loops that run it, and how each thread reaches its elements.
//
// The innermost axis is cut into chunks of `width` lanes, and a thread takes a chunk at a time. Where every address
// allows it, a chunk is adjacent elements, moved in one access of up to 16 bytes. Otherwise its lanes are spread a
// whole row of chunks apart, so that neighbouring threads still touch neighbouring elements.

namespace kiln::detail {

inline constexpr std::int64_t block_threads = 256;

/// How an operand is reached along the innermost axis.
enum class reach : std::uint8_t { packed, repeated, strided };

struct plan_operand {
    const window* place;
    node::form is;  ///< an output counts as a load, or as a gather if each element's place is computed
    reach by;
    std::int64_t strides[max_rank];  ///< along the plan's axes
};

/// A parameter of one kernel form: a value of `type`, a pointer to such values, or a constant in the source.
struct extra_parameter {
    enum class use : std::uint8_t { value, reads, writes, constant };

    const char* name;
    dtype type;
    parameter_bits bits;
    use is;
    allocation* memory;  ///< that it points into
};

inline constexpr std::size_t max_extras = 20;

[[nodiscard]] inline extra_parameter value_parameter(const char* name, const number& value) noexcept {
    return {name, value.type(), value.encoded(), extra_parameter::use::value, nullptr};
}

struct kernel_plan;

/// A family of kernels: element-wise, reduction.
struct kernel_form {
    const char* name;
    std::string (*source)(const kernel_plan&);
    bool has_outer_group = false;
    const char* parts[4] = {};  ///< the device source of an algorithm
};

struct kernel_plan {
    const kernel_form* form = nullptr;
    detail::program program;
    bounded_vector<plan_operand, max_results + max_sources> operands;  ///< the outputs, then the program's sources
    std::size_t outputs = 0;

    // The axes are in two groups, each run through by one flat counter. The second ends in the innermost axis.
    std::int64_t extents[max_rank];
    std::size_t rank = 0;
    std::size_t outer_rank = 0;

    std::int64_t width = 1;
    bool is_packed = false;
    bool is_wide = false;  ///< its indices have 64 bits

    const operation* fold = nullptr;  ///< how a reduction or a scatter combines values
    std::size_t operator_steps = 0;   ///< the steps of a traced operator, which come first
    bool folds_inner_group = false;
    bounded_vector<extra_parameter, max_extras> extras;  ///< the form's own parameters

    std::int64_t grid_x = 1;
    std::int64_t grid_y = 1;
    std::int64_t threads = block_threads;

    /// How many values the counter takes along `axis`.
    [[nodiscard]] std::int64_t steps_along(std::size_t axis) const noexcept {
        return axis + 1 == rank ? (extents[axis] + width - 1) >> std::countr_zero(static_cast<std::uint64_t>(width))
                                : extents[axis];
    }
    [[nodiscard]] std::int64_t outer_count() const noexcept { return count(0, outer_rank); }
    [[nodiscard]] std::int64_t inner_count() const noexcept { return count(outer_rank, rank); }

private:
    [[nodiscard]] std::int64_t count(std::size_t first, std::size_t last) const noexcept {
        std::int64_t product = 1;
        for (std::size_t axis = first; axis < last; ++axis) product *= steps_along(axis);
        return product;
    }
};

[[nodiscard]] constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) noexcept { return (a + b - 1) / b; }
[[nodiscard]] constexpr std::int64_t magnitude(std::int64_t a) noexcept { return a < 0 ? -a : a; }

inline void add_operand(kernel_plan& plan, const window& place, node::form is = node::form::load) noexcept {
    plan_operand& added = plan.operands.grow();
    added.place = &place;
    added.is = is;
    added.by = reach::strided;
}

/// Call once the outputs have been added.
inline void add_sources(kernel_plan& plan) noexcept {
    plan.outputs = plan.operands.size();
    for (const node* source : plan.program.sources) add_operand(plan, source->place, source->is);
}

/// Adds the axes of `space` that `mask` selects as one group, in the order in which `guide` lies in memory, and with
/// neighbours merged wherever every operand allows it.
[[gnu::noinline]] inline void add_axes(kernel_plan& plan, const shape& space, std::uint32_t mask,
                                       const layout& guide) noexcept {
    const std::size_t rank = space.size();
    const auto spacing = [&](std::size_t axis) {  // an axis along which the guide repeats goes outermost
        return static_cast<std::uint64_t>(magnitude(guide.broadcast_stride(axis, rank))) - 1;
    };
    std::size_t order[max_rank];
    std::size_t count = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        if ((mask >> axis & 1) == 0 || space.begin()[axis] == 1) continue;
        std::size_t at = count++;
        for (; at > 0 && spacing(order[at - 1]) < spacing(axis); --at) order[at] = order[at - 1];
        order[at] = axis;
    }
    for (std::size_t i = 0; i < count; ++i) {
        const std::int64_t extent = space.begin()[order[i]];
        bool merges = i > 0;
        for (const plan_operand& each : plan.operands) {
            merges =
                merges && each.strides[plan.rank - 1] == extent * each.place->layout.broadcast_stride(order[i], rank);
        }
        if (!merges) plan.extents[plan.rank++] = 1;
        plan.extents[plan.rank - 1] *= extent;
        for (plan_operand& each : plan.operands)
            each.strides[plan.rank - 1] = each.place->layout.broadcast_stride(order[i], rank);
    }
}

[[nodiscard]] constexpr bool fits_vectors(dtype type) noexcept {
    return (type.size & (type.size - 1)) == 0 && type.size <= 16;
}

[[nodiscard]] inline bool can_pack(const kernel_plan& plan, const plan_operand& operand) noexcept {
    const std::int64_t inner = operand.strides[plan.rank - 1];
    if (operand.is != node::form::load || inner == 0) return true;
    auto misplaced = static_cast<std::int64_t>(operand.place->address()) & (plan.width * operand.place->type.size - 1);
    for (std::size_t axis = 0; axis + 1 < plan.rank; ++axis) misplaced |= operand.strides[axis] & (plan.width - 1);
    return inner == 1 && misplaced == 0;
}

/// Picks the width, the packing and the index size, once the axes stand. The operands before `first_packed` are
/// always strided. Packing is all or nothing, which keeps the variants of an expression few.
[[gnu::noinline]] inline void choose_access(kernel_plan& plan, std::size_t first_packed) noexcept {
    if (plan.rank == plan.outer_rank) {  // a single element
        for (plan_operand& each : plan.operands) each.strides[plan.rank] = 1;
        plan.extents[plan.rank++] = 1;
    }
    const auto candidates = plan.operands.span().subspan(first_packed);
    std::uint32_t sizes = 0;  // each that fits a vector is one bit
    bool packs = true;
    for (const plan_operand& each : candidates) {
        packs = packs && fits_vectors(each.place->type);
        if (each.is != node::form::index) sizes |= each.place->type.size;
    }
    plan.width = !packs ? 1 : sizes == 0 ? 4 : 32 >> std::bit_width(sizes);
    for (const plan_operand& each : candidates) packs = packs && can_pack(plan, each);
    plan.is_packed = packs;
    for (plan_operand& each : candidates) {
        if (packs && each.is == node::form::load)
            each.by = each.strides[plan.rank - 1] == 0 ? reach::repeated : reach::packed;
    }

    // The margin lets a counter step past its end by a whole grid.
    constexpr std::int64_t narrow_limit = (std::int64_t{1} << 31) - (std::int64_t{1} << 25);
    std::int64_t furthest = most_of(most_of(plan.outer_count(), plan.inner_count()), plan.extents[plan.rank - 1]);
    for (const plan_operand& each : plan.operands) {
        std::int64_t span = 0;
        for (std::size_t axis = 0; axis < plan.rank; ++axis) span += magnitude(each.strides[axis]) * plan.extents[axis];
        furthest = most_of(furthest, span);
    }
    plan.is_wide = furthest > narrow_limit;
}

/// All that a plan's source depends on, and nothing else: sizes, addresses and scalars travel as parameters.
class plan_identity {
public:
    explicit plan_identity(const kernel_plan& plan) noexcept {
        const auto flag = [](bool value, int bit) { return std::uint64_t{value} << bit; };
        words_.push_back(reinterpret_cast<std::uintptr_t>(plan.form));
        words_.push_back(reinterpret_cast<std::uintptr_t>(plan.fold));
        words_.push_back(plan.rank | plan.outer_rank << 8 | plan.outputs << 16 | plan.operands.size() << 24 |
                         static_cast<std::uint64_t>(plan.width) << 32 | flag(plan.is_packed, 40) |
                         flag(plan.is_wide, 41) | flag(plan.folds_inner_group, 42) | plan.program.results.size() << 48 |
                         plan.operator_steps << 52);
        static_assert(max_results + max_sources <= 40);  // 3^40 is below 2^64
        std::uint64_t reaches = 0;
        for (const plan_operand& each : plan.operands) reaches = 3 * reaches + static_cast<std::uint64_t>(each.by);
        words_.push_back(reaches);
        for (std::size_t i = 0; i < plan.outputs; ++i)
            words_.push_back(std::bit_cast<std::uint64_t>(plan.operands[i].place->type));
        for (const std::uint16_t result : plan.program.results) words_.push_back(result);
        for (const extra_parameter& each : plan.extras) {
            words_.push_back(each.is == extra_parameter::use::constant ? each.bits.low
                                                                       : std::bit_cast<std::uint64_t>(each.type));
        }
        static_assert(sizeof(step) == 3 * sizeof(std::uint64_t));
        std::memcpy(words_.end(), plan.program.steps.begin(), plan.program.steps.size() * sizeof(step));
        words_.resize(words_.size() + 3 * plan.program.steps.size());
    }

    [[nodiscard]] span<const std::uint64_t> words() const noexcept { return {words_.begin(), words_.size()}; }

private:
    bounded_vector<std::uint64_t, 4 + 2 * max_results + max_extras + 3 * max_steps> words_;
};

}  // namespace kiln::detail
