#pragma once

#include <kiln/array/detail/device/requirement_source.hpp>
#include <kiln/array/functions/detail/reindex.hpp>

#include <cstdint>

// Preconditions on device data, checked inside the kernels that read it.

namespace kiln::detail {

inline constexpr operation require_operation{.name = "require",
                                             .arity = 3,
                                             .rule = typing::same,
                                             .code = "required($0 || !c.has(k), $1, $2, report)",
                                             .helpers = {device_source::check_index, device_source::requirement},
                                             .reports = &to_host_reads};

/// `values`, unchanged. Where `holds` is false, the next host read of anything made from them throws an
/// `argument_error` with this `message`, a literal whose `{}` is the value there. So no algorithm waits to check its
/// input.
template <array_like A>
[[nodiscard]] expression<value_of<A>> requiring(const A& values, const expression<bool>& holds, const char* message) {
    const number address{reinterpret_cast<std::intptr_t>(message)};
    node_ptr inputs[] = {graph_of(holds), scalar_node(address, dtype_of<std::int64_t>), graph_of(values)};
    return expression<value_of<A>>{apply_node(require_operation, dtype_of<value_of<A>>, inputs)};
}

/// Whether each element of a 1-D input is at least the one before it.
template <array_like A>
[[nodiscard]] expression<bool> ascends(const A& values) {
    return values >= expression<value_of<A>>{taken(graph_of(values), maximum(index_range(values.shape()) - 1, 0), 0)};
}

}  // namespace kiln::detail
