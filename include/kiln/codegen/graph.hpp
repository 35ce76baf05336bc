#pragma once

#include <kiln/codegen/operation.hpp>
#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/recycled.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/layout.hpp>
#include <kiln/core/detail/number.hpp>
#include <kiln/core/detail/read_watch.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace kiln::detail {

// These are opaque here: a graph carries them for the evaluator.
struct allocation;
struct array_tracker;
class executor;

/// Elements in device memory.
struct any_view {
    any_view() = default;
    any_view(shared_ptr<allocation> in, std::uint64_t from, dtype of, const detail::layout& arranged) noexcept
        : memory{std::move(in)}, base{from}, type{of}, layout{arranged} {}

    shared_ptr<allocation> memory;
    std::uint64_t base = 0;  ///< the address that the layout counts from
    dtype type = dtype_of<bool>;
    detail::layout layout;

    [[nodiscard]] std::uint64_t address() const noexcept {
        return base + static_cast<std::uint64_t>(layout.offset) * type.size;
    }
};

/// Of shape `{0}`, with no memory.
// NOLINTNEXTLINE(bugprone-exception-escape): one axis is never too many
[[nodiscard]] inline any_view empty_view(dtype type) noexcept { return {nullptr, 0, type, row_major(0)}; }

/// It points into `place`.
[[nodiscard]] inline footprint footprint_of(const any_view& place) noexcept {
    return {place.address(), place.type.size, &place.layout};
}

[[nodiscard]] inline bool may_overlap(const any_view& a, const any_view& b) noexcept {
    return may_overlap(footprint_of(a), footprint_of(b));
}

/// Whether two views give the same element at every index of a shape of `rank` axes that both broadcast to.
[[nodiscard]] inline bool same_elements(const any_view& a, const any_view& b, std::size_t rank) noexcept {
    if (a.address() != b.address() || a.type != b.type) return false;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        if (a.layout.broadcast_stride(axis, rank) != b.layout.broadcast_stride(axis, rank)) return false;
    }
    return true;
}

/// What evaluations have left of a node's value, for `computed_parts`. A copy of a node is made to be changed, so it
/// starts with nothing.
struct kept_value {
    kept_value() = default;
    kept_value(const kept_value& /*other*/) noexcept {}
    kept_value& operator=(const kept_value&) = delete;
    ~kept_value() = default;

    shared_ptr<allocation> memory;
    std::uint64_t scope = 0;
    std::atomic<bool> was_computed = false;
};

struct node;
using node_ptr = shared_ptr<const node>;

/// One value of an expression. Its value never changes once it is made, so expressions share it freely.
struct node final : recycled<node> {
    enum class form : std::uint8_t {
        load,     ///< the elements of `place`
        gather,   ///< those of `place`, each moved by the first input; a second is computed first, and is the memory
        index,    ///< the positions that `place.layout` gives, as int64, with no memory behind them
        scalar,   ///< `value`
        operand,  ///< in a traced operator, the left operand if `axes` is 0, and else the right one
        apply,    ///< `op` of the inputs
        reduce,   ///< what `reduce` makes of the whole input: usually its fold by `op` along `axes`, from `value`
        view,     ///< the input, computed in row-major order and then seen through `place.layout`
    };

    /// How a `reduce` node is evaluated. Reached through the node, so that only a program that reduces compiles it.
    struct reducer {
        /// Computes the node, whose input is ready, into a temporary.
        any_view (*compute)(executor&, const node&);
        /// Writes graphs that contain the node without that temporary, or does nothing and returns false. May be null.
        bool (*write_around)(executor&, const node&, span<const any_view> targets, span<const node_ptr> values);
    };

    node(form kind, dtype type, const layout& arranged) noexcept : tag{kind}, place{nullptr, 0, type, arranged} {}
    node(const node&) = default;
    node& operator=(const node&) = delete;
    ~node() {
        if (depth > deepest_recursion) release_inputs();
    }

    [[nodiscard]] dtype type() const noexcept { return place.type; }
    [[nodiscard]] const kiln::shape& shape() const noexcept { return place.layout.shape; }

    void set_input(std::size_t position, node_ptr input) noexcept {
        inputs[position] = std::move(input);
        note_inputs();
    }

    /// Brings `depth`, `home` and `is_watched` up to date.
    void note_inputs() noexcept {
        depth = 0;
        home = place.memory.get();
        is_watched = watch != nullptr;
        for (const node_ptr& each : inputs) {
            if (each == nullptr) break;
            depth = most_of(depth, each->depth + 1);
            if (each->home != nullptr) home = each->home;
            is_watched = is_watched || each->is_watched;
        }
    }

    form tag;
    bool is_watched = false;  ///< whether it, or any node below it, has a `watch`
    std::uint32_t axes = 0;
    any_view place;  ///< the type and shape of every node, and the memory and strides of some
    const operation* op = nullptr;
    node_ptr inputs[max_arity];
    number value;
    watch_ptr watch;  ///< on `place.memory`, which outlives it. Null where a leaf takes whatever the memory holds.
    const any_view* array = nullptr;    ///< of the array that a watched leaf was made from, if any. Only to compare.
    shared_ptr<array_tracker> tracker;  ///< follows that array once the leaf is live
    const allocation* home = nullptr;   ///< some memory that it reads, which tells its context
    std::size_t depth = 0;
    const reducer* reduce = nullptr;
    mutable kept_value kept;

private:
    static constexpr std::size_t deepest_recursion = 128;

    /// A loop of `e = e + x` makes a chain that would overflow the stack if each destructor called the next.
    [[KILN_COLD, gnu::noinline]] void release_inputs() noexcept {
        thread_local constinit vector<node_ptr>* releasing = nullptr;
        vector<node_ptr> pending;
        const bool is_outermost = releasing == nullptr;
        if (is_outermost) releasing = &pending;
        for (node_ptr& input : inputs) releasing->push_back(std::move(input));
        if (!is_outermost) return;
        while (!pending.empty()) {
            const node_ptr next = std::move(pending.back());
            pending.pop_back();
        }
        releasing = nullptr;
    }
};

/// Copying a layout is several times faster than clearing one and then filling it in.
[[nodiscard, gnu::noinline]] inline shared_ptr<node> make_node(node::form tag, dtype type, const layout& arranged) {
    return make_counted<node>(tag, type, arranged);
}

[[nodiscard, gnu::noinline]] inline node_ptr load_node(const any_view& place, watch_ptr watch = nullptr,
                                                       const any_view* array = nullptr) {
    auto made = make_node(node::form::load, place.type, place.layout);
    made->place.memory = place.memory;
    made->place.base = place.base;
    made->watch.swap(watch);
    made->array = array;
    made->is_watched = made->watch != nullptr;
    made->home = place.memory.get();
    return made;
}

[[nodiscard]] inline node_ptr index_node(const layout& positions) {
    return make_node(node::form::index, dtype_of<std::int64_t>, positions);
}

/// Throws `argument_error` for an integer that does not fit an integer or bool `type`.
[[nodiscard, gnu::noinline]] inline node_ptr scalar_node(number value, dtype type) {
    if (!type.is_inexact() && !value.fits(type)) {
        fail<argument_error>("the scalar {} does not fit {}, the type that it is used in", value.to_string(),
                             name_of(type));
    }
    static constexpr layout single{};
    auto made = make_node(node::form::scalar, type, single);
    made->value = value.type() == type ? value : value.converted(type);
    if (type.is_float16()) made->value = made->value.converted(widened(type));
    return made;
}

/// A pointer to the first element of `table`. Its type is the element's, so only an operation made for it may take it.
[[nodiscard]] inline node_ptr address_node(const any_view& table) {
    auto made = make_node(node::form::gather, table.type, {});
    made->op = &address_operation;
    made->place.memory = table.memory;
    made->place.base = table.address();
    made->set_input(0, scalar_node(number{0}, dtype_of<std::int64_t>));
    return made;
}

[[nodiscard]] inline node_ptr cast_node(node_ptr input, dtype type) {
    if (input->type() == type) return input;
    auto made = make_node(node::form::apply, type, input->place.layout);
    made->op = &cast_operation;
    made->set_input(0, std::move(input));
    return made;
}

}  // namespace kiln::detail
