#pragma once

#include <kiln/driver/enqueue.hpp>
#include <kiln/driver/kernel_argument.hpp>
#include <kiln/driver/pinned_memory.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace kiln {
namespace detail {

/// With no resource for an array that has no storage.
template <class Operand>
[[nodiscard]] access access_to(Operand&& operand) {
    if constexpr (std::same_as<std::remove_cvref_t<Operand>, pinned_memory>) {
        return {state_of(operand).get(), true};
    } else {
        const auto given = lowered(std::forward<Operand>(operand));
        static_assert(std::same_as<decltype(given), const argument>,
                      "after its function, enqueue_native takes the arrays, views and memory that it touches");
        return {given.memory.get(), !given.is_const};
    }
}

}  // namespace detail

/// Has `queue(CUstream)` queue work of another library's, which kiln then orders, keeps `operands` alive for, and
/// captures, as it does its own. Const arrays and views of const elements count as read, and all else as written.
///
/// The stream is the current one of the first operand's context, which is current meanwhile. `queue` must use no other
/// stream, must not wait for the device, and cannot use kiln but for `data()` and the like.
template <std::invocable<CUstream> Queue, class... Operands>
void enqueue_native(Queue&& queue, Operands&&... operands) {
    detail::access accesses[] = {detail::access_to(std::forward<Operands>(operands))..., {nullptr, false}};
    std::size_t count = 0;
    for (const detail::access each : accesses) {
        if (each.resource != nullptr) accesses[count++] = each;
    }
    const detail::context_ptr context = count != 0 ? accesses[0].resource->context : detail::default_context();
    detail::enqueue(detail::stream_for(context), {accesses, count}, [&](CUstream on) {
        static constexpr detail::diversion refusal{nullptr, "through kiln in the function of enqueue_native"};
        const detail::diversion_scope no_work{&refusal};
        queue(on);
    });
}

}  // namespace kiln
