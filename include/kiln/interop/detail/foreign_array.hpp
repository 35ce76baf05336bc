#pragma once

#include <kiln/array/memory/from_pointer.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/context.hpp>

#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

// From what another library says about an array, by whichever protocol, to a view that has been checked.

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuPointerGetAttribute, 4000);  // NOLINT(readability-identifier-naming)
}  // namespace api

/// Something is not of the type that was asked for. Python tells that from a wrong value.
class type_mismatch : public argument_error {
public:
    using argument_error::argument_error;
};

struct foreign_array {
    shared_ptr<void> owner;  ///< gives the memory back
    CUdeviceptr first = 0;
    dtype type = dtype_of<bool>;
    shape extents = {};
    std::optional<axis_list> strides = {};  ///< in elements
    bool is_read_only = false;
    std::optional<int> device = {};  ///< if the producer names one
};

/// The number of that kind and size, if kiln has one.
[[nodiscard]] inline std::optional<dtype> find_number(kind family, std::size_t bytes) noexcept {
    const std::size_t least = family == kind::complex ? 8 : family == kind::floating ? 2 : 1;
    const std::size_t most = family == kind::complex ? 16 : family == kind::boolean ? 1 : 8;
    if (bytes < least || bytes > most || (bytes & (bytes - 1)) != 0) return std::nullopt;
    return number_type(family, bytes);
}

/// No protocol tells a struct's alignment.
[[nodiscard]] inline bool is_same_element(dtype a, dtype b) noexcept {
    return a == b || (a.kind == kind::record && b.kind == kind::record && a.size == b.size);
}

inline void check_request(dtype given, bool is_read_only, dtype wanted, bool writes) {
    if (!is_same_element(given, wanted))
        fail<type_mismatch>("this array holds {}, not {}", name_of(given), name_of(wanted));
    if (writes && is_read_only)
        fail<argument_error>("this array is read-only: it gives a view of const {} only", name_of(wanted));
}

/// Where the driver says that an array lies.
struct residence {
    context_ptr context;
    memory_kind kind = memory_kind::device;
    CUdeviceptr first = 0;  ///< as kernels address it
};

/// A context must be current. Throws `argument_error` for an address that no kernel can use.
[[nodiscard]] inline unsigned memory_type_at(CUdeviceptr address, std::string_view what) {
    unsigned type = 0;
    const CUresult code = api::cuPointerGetAttribute.attempt(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    if (code == CUDA_ERROR_INVALID_VALUE)
        fail<argument_error>("this array's {} is in no device, managed or pinned memory", what);
    api::cuPointerGetAttribute.check(code);
    return type;
}

/// Other libraries work in the primary contexts. Memory of a private one is taken only if that is `expected`, for
/// which null means the current one.
[[nodiscard, KILN_COLD]] inline residence residence_of(const foreign_array& array, const context_ptr& expected) {
    const auto primary = [](int ordinal) { return state_of(context::primary(device{ordinal})); };
    residence where{array.device ? primary(*array.device) : default_context()};
    if (checked_size(array.extents) == 0) return where;

    const context_guard guard{where.context->handle};
    where.first = array.first;
    const unsigned type = memory_type_at(array.first, "first element");
    unsigned is_managed = 0;
    api::cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, array.first);
    if (is_managed == 0 && type == CU_MEMORYTYPE_HOST) {
        where.kind = memory_kind::mapped;
        api::cuPointerGetAttribute(&where.first, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, array.first);
        return where;
    }

    int ordinal = 0;
    api::cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, array.first);
    if (is_managed != 0) return {array.device ? where.context : primary(ordinal), memory_kind::managed, array.first};
    if (array.device && *array.device != ordinal)
        fail<argument_error>("this array is said to be on device {}, but is on device {}", *array.device, ordinal);
    where.context = primary(ordinal);

    CUcontext owner = nullptr;  // as it stays for a pool's memory
    api::cuPointerGetAttribute.attempt(static_cast<void*>(&owner), CU_POINTER_ATTRIBUTE_CONTEXT, array.first);
    if (owner == nullptr || owner == where.context->handle) return where;
    where.context = expected != nullptr ? expected : default_context();
    if (owner == where.context->handle) return where;
    fail<argument_error>("this array is in a private context: take it within a stream_scope of that context");
}

[[KILN_COLD]] inline void settle_in(const any_view& place, const foreign_array& array, const residence& where,
                                    bool writes) {
    if (writes && !has_distinct_elements(place.layout)) {
        fail<argument_error>("this array's strides may repeat elements: it gives a view of const {} only",
                             name_of(place.type));
    }
    allocation& block = *place.memory;
    block.kind = where.kind;
    if (block.bytes == 0) return;
    const context_guard guard{block.context->handle};
    (void)memory_type_at(block.address, "lowest element");
    (void)memory_type_at(block.address + block.bytes - 1, "highest element");
    if (where.kind != memory_kind::device)
        block.host = reinterpret_cast<void*>(block.address - where.first + array.first);
    if (where.kind == memory_kind::managed) block.visibility = memory_visibility::every_context;
}

/// The elements, in a new block that owns nothing yet.
template <class T>
[[nodiscard]] any_view foreign_view(const foreign_array& array, const context_ptr& expected) {
    (void)active_recorder();  // which throws where no work is possible
    check_request(array.type, array.is_read_only, dtype_of<T>, !std::is_const_v<T>);
    const residence where = residence_of(array, expected);
    any_view place = any_view_of(from_pointer(reinterpret_cast<const T*>(where.first), array.extents,
                                              {.strides = array.strides, .context = context{where.context}}));
    settle_in(place, array, where, !std::is_const_v<T>);
    return place;
}

}  // namespace kiln::detail
