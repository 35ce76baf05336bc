#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/detail/ordering/recorder.hpp>
#include <kiln/driver/detail/storage/allocation.hpp>
#include <kiln/driver/texture/detail/texel_grid.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

// CUDA arrays without their element type.

namespace kiln::detail {

namespace api {
KILN_ENTRY_POINT(cuArray3DCreate, 3020);
KILN_ENTRY_POINT(cuArray3DGetDescriptor, 3020);
KILN_ENTRY_POINT(cuArrayDestroy, 2000);
KILN_ENTRY_POINT(cuMipmappedArrayCreate, 5000);
KILN_ENTRY_POINT(cuMipmappedArrayDestroy, 5000);
KILN_ENTRY_POINT(cuMipmappedArrayGetLevel, 5000);
}  // namespace api

inline void destroy_array(void* array) { api::cuArrayDestroy.attempt(static_cast<CUarray>(array)); }
inline void destroy_mipmap(void* mipmap) {
    api::cuMipmappedArrayDestroy.attempt(static_cast<CUmipmappedArray>(mipmap));
}

/// The memory of a CUDA array or of a whole mipmap. It has no address.
struct array_storage : allocation {
    explicit array_storage(const context_ptr& in) noexcept : allocation{in} {
        visibility = memory_visibility::own_context;
    }
    ~array_storage() {
        tallies::bytes_in_use.subtract(counted_bytes);
        if (destroy != nullptr) release_when_idle(*this, destroy, handle);
    }

    void* handle = nullptr;
    void (*destroy)(void*) = nullptr;
    std::size_t counted_bytes = 0;  ///< in the statistics
};

/// One array, or a mipmap that stands for its first level.
struct cuda_array_state {
    allocation_ptr storage;
    texel_grid grid;
    CUarray handle = nullptr;
    CUmipmappedArray mipmap = nullptr;
    std::int64_t levels = 1;
    bool is_read_only = false;
};

inline void check_writable(const cuda_array_state& array) {
    if (array.is_read_only) fail<argument_error>("this CUDA array is the mapping of a read-only image");
}

using cuda_array_ptr = shared_ptr<const cuda_array_state>;

/// The largest extents that the device has for an array like `grid`.
[[nodiscard, KILN_COLD]] inline std::string array_limits(const device& on, const texel_grid& grid, bool is_mipmap) {
    // NOLINTNEXTLINE(bugprone-macro-parentheses): it completes a name
#define KILN_MOST(name) on.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE##name)
    const auto limits = [&]() -> shape {
        switch (grid.space) {
        case texel_space::line: return {is_mipmap ? KILN_MOST(1D_MIPMAPPED_WIDTH) : KILN_MOST(1D_WIDTH)};
        case texel_space::plane:
            if (is_mipmap) return {KILN_MOST(2D_MIPMAPPED_HEIGHT), KILN_MOST(2D_MIPMAPPED_WIDTH)};
            return {KILN_MOST(2D_HEIGHT), KILN_MOST(2D_WIDTH)};
        case texel_space::volume: return {KILN_MOST(3D_DEPTH), KILN_MOST(3D_HEIGHT), KILN_MOST(3D_WIDTH)};
        case texel_space::lines: return {KILN_MOST(1D_LAYERED_LAYERS), KILN_MOST(1D_LAYERED_WIDTH)};
        case texel_space::planes:
            return {KILN_MOST(2D_LAYERED_LAYERS), KILN_MOST(2D_LAYERED_HEIGHT), KILN_MOST(2D_LAYERED_WIDTH)};
        case texel_space::cubemap: return {6, KILN_MOST(CUBEMAP_WIDTH), KILN_MOST(CUBEMAP_WIDTH)};
        default:
            return {KILN_MOST(CUBEMAP_LAYERED_LAYERS), KILN_MOST(CUBEMAP_LAYERED_WIDTH),
                    KILN_MOST(CUBEMAP_LAYERED_WIDTH)};
        }
    };
#undef KILN_MOST
    return to_string(limits());
}

/// Uninitialised. Throws `shape_error` beyond the device's limits, and `out_of_memory`.
[[nodiscard, KILN_COLD]] KILN_BOUNDARY cuda_array_ptr make_cuda_array(const context_ptr& context, dtype type,
                                                                      const shape& extents,
                                                                      const cuda_array_options& options) {
    const auto storage = make_owned<array_storage>(context);
    cuda_array_state made{.storage = storage, .grid = {type, extents, options}, .levels = options.levels};
    if (made.levels < 1 || made.levels > made.grid.most_levels()) {
        fail<argument_error>("a CUDA array of shape {} has 1 to {} levels, not {}", to_string(extents),
                             made.grid.most_levels(), made.levels);
    }
    for (std::int64_t level = 0; level < made.levels; ++level) storage->bytes += made.grid.at_level(level).bytes();

    const bool is_mipmap = made.levels > 1;
    const auto create = [&](unsigned more_flags) {
        CUDA_ARRAY3D_DESCRIPTOR native = made.grid.native();
        native.Flags |= more_flags | (options.gather ? unsigned{CUDA_ARRAY3D_TEXTURE_GATHER} : 0U);
        return is_mipmap
                   ? api::cuMipmappedArrayCreate.attempt(&made.mipmap, &native, static_cast<unsigned>(made.levels))
                   : api::cuArray3DCreate.attempt(&made.handle, &native);
    };
    const context_guard guard{context->handle};
    context->retired.collect();
    allocate_by(is_mipmap ? "cuMipmappedArrayCreate" : "cuArray3DCreate", *context, storage->bytes, [&] {
        CUresult code = create(CUDA_ARRAY3D_SURFACE_LDST);
        if (code == CUDA_ERROR_INVALID_VALUE) code = create(0);  // textures can be larger than surfaces
        if (code != CUDA_ERROR_INVALID_VALUE) return code;
        fail<shape_error>("this device has no CUDA array of shape {}: the largest of its kind has {} texels{}",
                          to_string(extents), array_limits(context->device, made.grid, is_mipmap),
                          options.gather ? ", and fewer with .gather" : "");
    });
    storage->handle = is_mipmap ? static_cast<void*>(made.mipmap) : static_cast<void*>(made.handle);
    storage->destroy = is_mipmap ? destroy_mipmap : destroy_array;
    tallies::allocations.add();
    tallies::bytes_in_use.add(storage->counted_bytes = storage->bytes);
    if (recorder* const capture = recorder::current()) capture->note_new(*storage);
    if (is_mipmap) api::cuMipmappedArrayGetLevel(&made.handle, made.mipmap, 0);
    return make_counted<cuda_array_state>(made);
}

/// An array that another made, in `storage`. Throws `argument_error` unless its texels are of `type`.
[[nodiscard, KILN_COLD]] inline cuda_array_ptr describe_cuda_array(const allocation_ptr& storage, CUarray handle,
                                                                   dtype type, bool is_read_only = false) {
    require_handle(handle, "CUarray");
    const context_guard guard{storage->context->handle};
    CUDA_ARRAY3D_DESCRIPTOR native{};
    api::cuArray3DGetDescriptor(&native, handle);
    return make_counted<cuda_array_state>(cuda_array_state{
        .storage = storage, .grid = grid_of(native, type), .handle = handle, .is_read_only = is_read_only});
}

/// `destroy` is null for an array that is borrowed.
[[nodiscard, KILN_COLD]] inline cuda_array_ptr wrap_cuda_array(const context_ptr& context, CUarray handle, dtype type,
                                                               void (*destroy)(void*)) {
    const auto storage = make_owned<array_storage>(context);
    cuda_array_ptr wrapped = describe_cuda_array(storage, handle, type);
    storage->bytes = wrapped->grid.bytes();
    storage->handle = handle;
    storage->destroy = destroy;
    return wrapped;
}

[[nodiscard, KILN_COLD]] inline cuda_array_ptr level_of(const cuda_array_state& array, std::int64_t level) {
    if (level < 0 || level >= array.levels)
        fail<argument_error>("there is no level {} in a CUDA array of {} levels", level, array.levels);
    cuda_array_state one{.storage = array.storage,
                         .grid = array.grid.at_level(level),
                         .handle = array.handle,
                         .is_read_only = array.is_read_only};
    const context_guard guard{array.storage->context->handle};
    if (level != 0) api::cuMipmappedArrayGetLevel(&one.handle, array.mipmap, static_cast<unsigned>(level));
    return make_counted<cuda_array_state>(one);
}

}  // namespace kiln::detail
