#pragma once

#include <kiln/array/detail/evaluation/evaluate.hpp>
#include <kiln/array/memory/host_view.hpp>
#include <kiln/codegen/rewrite.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/storage/transfer.hpp>
#include <kiln/driver/memory/pinned_memory.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// What `copy_to` and `copy_from` do. Each is one contiguous copy across the bus, in the order of the host's memory: a
// kernel rearranges the device's side if it has to, and a buffer closes any gaps on the host's.

namespace kiln::detail {

/// The axes from the longest stride to the shortest.
[[nodiscard]] inline axis_list memory_order(const layout& host) {
    axis_list order;
    for (std::size_t axis = 0; axis < host.rank(); ++axis) {
        order.push_back(axis);
        for (std::size_t at = axis; at > 0 && magnitude(host.strides[order[at - 1]]) < magnitude(host.strides[axis]);
             --at)
            std::swap(order[at - 1], order[at]);
    }
    return order;
}

/// Copies between host layouts of one shape, from `axis` inward. The pointers are to the first elements.
inline void copy_on_host(std::byte* to, const layout& to_layout, const std::byte* from, const layout& from_layout,
                         std::int64_t element_bytes, std::size_t axis = 0) {
    const std::int64_t extent = to_layout.shape[axis];
    const std::int64_t to_step = to_layout.strides[axis] * element_bytes;
    const std::int64_t from_step = from_layout.strides[axis] * element_bytes;
    if (axis + 1 < to_layout.rank()) {
        for (std::int64_t i = 0; i < extent; ++i)
            copy_on_host(to + i * to_step, to_layout, from + i * from_step, from_layout, element_bytes, axis + 1);
        return;
    }
    const std::int64_t run = to_step == element_bytes && from_step == element_bytes ? extent : 1;
    for (std::int64_t i = 0; i < extent; i += run)
        std::memcpy(to + i * to_step, from + i * from_step, static_cast<std::size_t>(run * element_bytes));
}

/// Has `fill(device_span)` supply the elements of `target` in row-major order.
template <class Fill>
void fill_in_order(const any_view& target, const Fill& fill) {
    if (target.layout.is_contiguous()) {
        fill(bytes_of(target));
        return;
    }
    const any_view staged = new_storage(target.memory->context, target.type, target.layout.shape);
    fill(bytes_of(staged));
    const node_ptr value = load_node(staged);
    assign({&target, 1}, {&value, 1});
}

inline void check_host_shape(const shape& device, const shape& host) {
    if (device == host) return;
    fail<shape_error>("cannot copy between shape {} on the device and shape {} on the host", to_string(device),
                      to_string(host));
}

inline void download_strided(void* base, const layout& host, const node_ptr& value) {
    check_host_shape(value->shape(), host.shape);
    if (host.size() == 0) return;
    const std::int64_t element_bytes = value->type().size;
    std::byte* const first = static_cast<std::byte*>(base) + host.offset * element_bytes;
    if (host.is_contiguous()) {
        download(first, bytes_of(contiguous(value)));
        return;
    }

    if (!has_distinct_elements(host)) {
        fail<argument_error>("cannot write to a host view of shape {} with strides {}: its elements may overlap",
                             to_string(host.shape), to_string(axis_list{span{host.strides, host.rank()}}));
    }
    const axis_list order = memory_order(host);
    const layout ordered = permuted(host, order);
    const any_view source = contiguous(rearranged(value, [&](const layout& from) { return permuted(from, order); }));
    if (ordered.is_contiguous()) {
        download(first, bytes_of(source));
    } else {
        vector<std::byte> packed(bytes_of(source).bytes);
        download(packed.data(), bytes_of(source));
        copy_on_host(first, ordered, packed.data(), row_major(ordered.shape), element_bytes);
    }
}

inline void upload_strided(any_view target, const void* base, layout host) {
    check_host_shape(target.layout.shape, host.shape);
    if (host.size() == 0) return;
    const std::int64_t element_bytes = target.type.size;
    const std::byte* const first = static_cast<const std::byte*>(base) + host.offset * element_bytes;
    if (!host.is_contiguous()) {
        const axis_list order = memory_order(host);
        host = permuted(host, order);
        target.layout = permuted(target.layout, order);
    }
    vector<std::byte> packed;
    if (!host.is_contiguous()) {
        packed.resize(static_cast<std::size_t>(host.size() * element_bytes));
        copy_on_host(packed.data(), row_major(host.shape), first, host, element_bytes);
    }
    fill_in_order(target, [&](const device_span& to) { upload(to, packed.empty() ? first : packed.data()); });
}

inline void check_pinned_size(const shape& extents, dtype type, const pinned_memory& host) {
    const std::size_t bytes = static_cast<std::size_t>(size_of(extents)) * type.size;
    if (bytes == host.size()) return;
    fail<shape_error>("cannot copy between shape {} of {}, which is {} bytes, and {} bytes of pinned memory",
                      to_string(extents), name_of(type), bytes, host.size());
}

inline void queue_download(const pinned_memory& to, const node_ptr& value) {
    check_pinned_size(value->shape(), value->type(), to);
    if (to.size() == 0) return;
    queue_copy(to, bytes_of(contiguous(value)));
}

inline void queue_upload(const any_view& target, const pinned_memory& from) {
    check_pinned_size(target.layout.shape, target.type, from);
    if (from.size() == 0) return;
    fill_in_order(target, [&](const device_span& to) { queue_copy(to, from); });
}

/// Types whose bytes mean the same, as those of `long` and `long long` do.
template <class A, class B>
concept same_elements_as = std::same_as<A, B> || (arithmetic<A> && arithmetic<B> && dtype_of<A> == dtype_of<B>);

/// A host view as it is, or a range as a row-major view of shape `device`.
template <class T, class Host>
[[nodiscard]] auto as_host_view(Host& host, const shape& device) {
    if constexpr (host_range<Host>) {
        if (std::size(host) != static_cast<std::size_t>(size_of(device))) {
            fail<shape_error>("cannot copy between shape {}, which has {} elements, and a host range of {}",
                              to_string(device), size_of(device), std::size(host));
        }
        const host_view<host_element<Host>> view{std::data(host), device};
        return as_host_view<T>(view, device);
    } else {
        static_assert(
            requires { host_elements_of(host); },
            "copy_to and copy_from take a contiguous host range, a kiln::host_view or kiln::pinned_memory");
        static_assert(same_elements_as<std::remove_cvref_t<decltype(*host_elements_of(host).base)>, T>,
                      "a copy does not convert: give both sides one element type, with kiln::astype<T> on the device");
        return host;
    }
}

template <class T, class Host>
void copy_to_host(const node_ptr& value, Host& to) {
    if constexpr (std::same_as<std::remove_const_t<Host>, pinned_memory>) {
        queue_download(to, value);
    } else {
        const auto view = as_host_view<T>(to, value->shape());
        const host_elements place = host_elements_of(view);
        static_assert(!std::is_const_v<pointee<decltype(place.base)>>, "copy_to cannot write to const host memory");
        download_strided(place.base, place.layout, value);
    }
}

template <class T, class Host>
void copy_from_host(const any_view& target, const Host& from) {
    static_assert(!std::is_const_v<T>, "copy_from cannot write to a const array or a view of const elements");
    if constexpr (std::same_as<Host, pinned_memory>) {
        queue_upload(target, from);
    } else {
        const auto view = as_host_view<std::remove_const_t<T>>(from, target.layout.shape);
        const host_elements place = host_elements_of(view);
        upload_strided(target, place.base, place.layout);
    }
}

}  // namespace kiln::detail
