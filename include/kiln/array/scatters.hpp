#pragma once

#include <kiln/array/gathers.hpp>
#include <kiln/array/gpu_array.hpp>
#include <kiln/array/indexing_source.hpp>
#include <kiln/codegen/scatter.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

// Writing to some elements of an array or a view. Values convert as in an assignment, and all operands are read before
// anything is written. Negative indices count from the end. One out of range writes nothing, and is an
// `argument_error` at the next host read of the target.

namespace kiln {
namespace detail {

namespace writes {
inline constexpr operation store{.name = "put",
                                 .arity = 2,
                                 .rule = typing::same,
                                 .code = "*$0 = $1",
                                 .on_complex = "*$0 = $1",
                                 .on_record = "*$0 = $1"};
inline constexpr operation keep_largest{.name = "put", .arity = 2, .rule = typing::same, .code = "atomicMax($0, $1)"};
inline constexpr operation add{.name = "scatter_add",
                               .arity = 2,
                               .rule = typing::same,
                               .code = "atomic_add($0, $1)",
                               .on_bool = "if ($1) *$0 = true",
                               .on_complex = "atomic_add(&$0->re, $1.re), atomic_add(&$0->im, $1.im)",
                               .helpers = {device_source::atomic_add},
                               .complex_helpers = {device_source::atomic_add}};
}  // namespace writes

/// Where `wanted` holds, writes each value `distance` elements from its place in `target`, to whose shape all three
/// broadcast.
inline void scatter(const window& target, const operation& write, const node_ptr& value, const positions& distance,
                    const expression<bool>& wanted) {
    node_ptr graphs[] = {value, graph_of(distance), graph_of(wanted)};
    for (const node_ptr& each : graphs) check_same_context(target.memory.get(), each->home);
    if (target.layout.size() == 0) return;
    device_executor on{target.memory->context};
    const auto run = [&] {
        kernel_plan plan;
        for (const node_ptr& each : graphs) {
            if (!plan.program.add(*each)) return false;
        }
        for (const node* source : plan.program.sources) {
            if (share_memory(source->place, target)) return false;
        }
        plan_scatter(plan, target, write);
        on.run(plan);
        return true;
    };
    if (run()) return;
    graph_lowering{on, nullptr, nullptr}.rewrite(graphs);
    for (node_ptr& each : graphs) each = load_node(stage(on, each));
    run();
}

/// The first element of `place`, at every index of `extents`.
[[nodiscard]] inline window origin_of(const window& place, const shape& extents) {
    return {place.memory, place.address(), place.type, {.shape = extents}};
}

[[nodiscard]] inline expression<bool> in_range(const positions& indices, std::int64_t extent) {
    return indices >= -extent && indices < extent;
}

/// Whether each of the 1-D `places` is the last to name its element. Threads write in no order, so they elect one
/// first.
template <class Ticket>
[[nodiscard]] expression<bool> is_last_of_its_kind(const positions& places, const expression<bool>& wanted,
                                                   const window& target) {
    const window ballots = new_window(target.memory->context, dtype_of<Ticket>, target.layout.size());
    const expression<Ticket> ticket = astype<Ticket>(index_range(places.shape()));
    scatter(origin_of(ballots, places.shape()), writes::store, scalar_node(number{0}, ballots.type), places,
            in_range(places, target.layout.size()));
    scatter(origin_of(ballots, places.shape()), writes::keep_largest, graph_of(ticket), places, wanted);
    return wanted && expression<Ticket>{taken(load_node(ballots), places, 0)} == ticket;
}

inline void put_values(const window& target, const positions& given, node_ptr values) {
    const std::int64_t size = target.layout.size();
    const std::int64_t count = size_of(given.shape());
    const std::int64_t available = size_of(values->shape());
    const positions indices{flattened(graph_of(given))};
    const positions places = checked(indices, size);
    if (count == 0 || available == 0) return;

    expression<bool> wanted = in_range(indices, size);
    if (available > 1) {
        values = taken(flattened(values), available < count ? index_range(count) % available : index_range(count), 0);
        wanted = count <= std::numeric_limits<std::uint32_t>::max()
                     ? is_last_of_its_kind<std::uint32_t>(places, wanted, target)
                     : is_last_of_its_kind<std::uint64_t>(places, wanted, target);
    }
    layout distances = target.layout;
    distances.offset = 0;
    scatter(origin_of(target, count), writes::store, values,
            positions{taken(flattened(index_node(distances)), places, 0)}, wanted);
}

inline void add_values(const window& target, const positions& indices, const node_ptr& values) {
    const layout& rows = target.layout;
    const std::int64_t extent = rows.shape[0];
    window spread = origin_of(target, spliced(rows.shape, 0, indices.shape()));
    (void)checked_size(spread.layout.shape);
    for (std::size_t i = 1; i < rows.rank(); ++i) spread.layout.strides[i + indices.ndim() - 1] = rows.strides[i];
    if (!assigns_to(values->shape(), spread.layout.shape)) {
        fail<shape_error>("cannot add shape {} to the selected shape {}", to_string(values->shape()),
                          to_string(spread.layout.shape));
    }
    const positions aligned = before_axes(indices, rows.rank() - 1);
    scatter(spread, writes::add, values, checked(aligned, extent) * rows.strides[0], in_range(aligned, extent));
}

}  // namespace detail

/// Writes `values`, taken in row-major order and repeated if they are too few, at row-major positions. Where an index
/// repeats, the last wins. Unless there is one value, that takes 4 bytes of scratch memory for each element of
/// `target`.
template <detail::writable Target, detail::index_array Indices, detail::source_for<detail::value_of<Target>> Values>
void put(Target&& target, const Indices& indices, const Values& values) {
    detail::put_values(window_of(target), detail::as_positions(indices),
                       detail::graph_for<detail::value_of<Target>>(values, window_of(target).memory.get()));
}

/// `numpy.add.at`: adds `values` to `take(target, indices, axis(0))`, in place, once for each time that an index
/// occurs. Floating sums may round differently from run to run.
template <detail::writable Target, detail::index_array Indices, detail::operand Values>
void scatter_add(Target&& target, const Indices& indices, const Values& values) {
    using T = detail::value_of<Target>;
    static_assert(detail::arithmetic<T>, "this operation is not defined for this element type");
    const detail::node_ptr addends = detail::assignable_as<T>(values);
    if constexpr (sizeof(T) >= 4 || std::is_same_v<T, bool>) {
        detail::add_values(window_of(target), detail::as_positions(indices), addends);
    } else {
        // Not every GPU adds narrow types atomically, and 16-bit floats accumulate in float anyway.
        using wide = std::conditional_t<detail::integer<T>, std::int32_t, float>;
        const gpu_array<wide> totals = target;
        detail::add_values(window_of(totals), detail::as_positions(indices),
                           detail::cast_node(addends, detail::dtype_of<wide>));
        target.assign(totals);
    }
}

/// Assignment under a mask: writes `source` where `mask` is true. Both broadcast to the target. The other elements are
/// read and written back, so another thread must not write them meanwhile.
template <detail::writable Target, detail::operand Source, detail::array_like Mask>
    requires std::same_as<detail::value_of<Mask>, bool>
void copyto(Target&& target, const Source& source, const Mask& mask) {
    static_assert(detail::arithmetic<detail::value_of<Target>>, "this operation is not defined for this element type");
    using T = detail::value_of<Target>;
    target.assign(where(mask, expression<T>{detail::assignable_as<T>(source)}, target));
}

}  // namespace kiln
