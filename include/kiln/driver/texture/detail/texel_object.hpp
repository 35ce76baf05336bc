#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/layout.hpp>
#include <kiln/driver/launch/kernel_argument.hpp>
#include <kiln/driver/texture/detail/cuda_array_state.hpp>
#include <kiln/driver/texture/texture_options.hpp>

#include <cstddef>
#include <cstdint>

// Texture and surface objects, over CUDA arrays and over ordinary memory.

namespace kiln::detail {

namespace api {
KILN_ENTRY_POINT(cuDeviceGetTexture1DLinearMaxWidth, 11010);
KILN_ENTRY_POINT(cuSurfObjectCreate, 5000);
KILN_ENTRY_POINT(cuSurfObjectDestroy, 5000);
KILN_ENTRY_POINT(cuTexObjectCreate, 5000);
KILN_ENTRY_POINT(cuTexObjectDestroy, 5000);
}  // namespace api

/// The names that <kiln/texture.cuh> gives them, in the order of `texel_space`.
inline constexpr const char* texture_types[] = {"kiln::texture_1d",
                                                "kiln::texture_2d",
                                                "kiln::texture_3d",
                                                "kiln::texture_1d_layered",
                                                "kiln::texture_2d_layered",
                                                "kiln::texture_cubemap",
                                                "kiln::texture_cubemap_layered",
                                                "kiln::texture_linear"};
inline constexpr const char* surface_types[] = {"kiln::surface_1d",
                                                "kiln::surface_2d",
                                                "kiln::surface_3d",
                                                "kiln::surface_1d_layered",
                                                "kiln::surface_2d_layered",
                                                "kiln::surface_cubemap",
                                                "kiln::surface_cubemap_layered"};

/// A texture or a surface. It is a resource of its own, since it has to outlive its launches but not all the uses of
/// its memory.
struct texel_object : tracked_resource {
    texel_object(const allocation_ptr& over, const texel_format& format, texel_space space, dtype fetched, bool writes)
        : tracked_resource{over->context}, memory{over}, lane{fetched},
          lanes{format.channels * (format.type.is_complex() ? 2 : 1)},
          device_type{(writes ? surface_types : texture_types)[static_cast<std::size_t>(space)]}, is_surface{writes} {}
    ~texel_object() {
        if (handle != 0)
            release_when_idle(*this, is_surface ? destroy_surface : destroy_texture, reinterpret_cast<void*>(handle));
    }

    static void destroy_texture(void* object) {
        api::cuTexObjectDestroy.attempt(reinterpret_cast<CUtexObject>(object));
    }
    static void destroy_surface(void* object) {
        api::cuSurfObjectDestroy.attempt(reinterpret_cast<CUsurfObject>(object));
    }

    allocation_ptr memory;
    dtype lane;  ///< a kernel sees each texel as `lanes` of these
    std::int64_t lanes;
    const char* device_type;
    bool is_surface;
    CUtexObject handle = 0;
};

using texel_object_ptr = shared_ptr<texel_object>;

[[nodiscard]] inline argument as_argument(const texel_object_ptr& object) noexcept {
    return {.tag = argument::category::texels,
            .type = object->lane,
            .is_const = !object->is_surface,
            .last_extent = object->lanes,
            .device_type = object->device_type,
            .memory = object->memory,
            .object = object,
            .word = object->handle};
}

[[nodiscard, KILN_COLD]] inline texel_object_ptr make_texture(const allocation_ptr& memory,
                                                              const CUDA_RESOURCE_DESC& resource,
                                                              const texel_format& format, texel_space space,
                                                              std::int64_t levels, const texture_options& options) {
    const CUDA_TEXTURE_DESC sampling = native_sampling(format, space, levels, options);
    auto made = make_owned<texel_object>(memory, format, space, fetched_type(format, options), false);
    const context_guard guard{memory->context->handle};
    api::cuTexObjectCreate(&made->handle, &resource, &sampling, nullptr);
    return made;
}

[[nodiscard]] inline CUDA_RESOURCE_DESC first_level_of(const cuda_array_state& array) noexcept {
    CUDA_RESOURCE_DESC resource{};
    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = array.handle;
    return resource;
}

[[nodiscard, KILN_COLD]] inline texel_object_ptr make_texture(const cuda_array_state& array,
                                                              const texture_options& options) {
    const texel_format& format = array.grid.format;
    if (options.channels != 1 && options.channels != format.channels) {
        fail<argument_error>("a texture of {} channels cannot be made over a CUDA array of {}", options.channels.value,
                             format.channels);
    }
    CUDA_RESOURCE_DESC resource = first_level_of(array);
    if (array.mipmap != nullptr) {
        resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        resource.res.mipmap.hMipmappedArray = array.mipmap;
    }
    return make_texture(array.storage, resource, format, array.grid.space, array.levels, options);
}

/// For the rows of a 2-D view, which are `pitch` bytes apart.
[[KILN_COLD]] inline void check_rows(const device& on, const shape& extents, std::int64_t row_bytes,
                                     std::int64_t pitch) {
    const int step = on.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
    const int most_pitch = on.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH);
    if (pitch < row_bytes || pitch % step != 0 || pitch > most_pitch) {
        fail<argument_error>("the rows of a texture must follow each other by a multiple of {} bytes, up to {}, and "
                             "these are {} apart. Pad them, or copy them to a cuda_array",
                             step, most_pitch, pitch);
    }
    const shape most{on.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT),
                     on.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)};
    if (extents[0] > most[0] || extents[1] > most[1]) {
        fail<shape_error>("a texture over a 2-D view has at most {} texels, not {}", to_string(most),
                          to_string(extents));
    }
}

/// Over elements of `type` that `arranged` places from `address` on, whatever its offset.
[[nodiscard, KILN_COLD]] inline texel_object_ptr make_texture(const allocation_ptr& memory, CUdeviceptr address,
                                                              dtype type, const layout& arranged,
                                                              const texture_options& options) {
    const texel_format format{type, options.channels};
    const shape& extents = arranged.shape;
    const std::size_t axes = format.axes_in(extents);
    if (axes < 1 || axes > 2 || arranged.size() == 0) {
        fail<shape_error>("a texture over a view has 1 or 2 axes besides its channels, and none is empty. The shape is "
                          "{}: a cuda_array has up to 3",
                          to_string(extents));
    }
    layout row = arranged;
    if (axes == 2) row.shape[0] = 1;
    if (!row.is_contiguous()) fail<argument_error>("the rows of a texture must be contiguous: pass a copy, eval(a)");
    const device on = memory->context->device;
    if (const int step = on.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
        address % static_cast<unsigned>(step) != 0) {
        fail<argument_error>("a texture must start at a multiple of {} bytes: pass a copy, eval(a)", step);
    }
    const auto count = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    const std::int64_t row_bytes = row.size() * type.size;
    CUDA_RESOURCE_DESC resource{};
    if (axes == 1) {
        std::size_t most = 0;
        api::cuDeviceGetTexture1DLinearMaxWidth(&most, format.native(), format.lanes(), on.native_handle());
        if (count(extents[0]) > most)
            fail<shape_error>("a texture over a 1-D view has at most {} texels, not {}", most, extents[0]);
        resource.resType = CU_RESOURCE_TYPE_LINEAR;
        resource.res.linear = {address, format.native(), format.lanes(), count(row_bytes)};
    } else {
        const std::int64_t step = on.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
        const std::int64_t pitch =
            extents[0] == 1 ? (row_bytes + step - 1) / step * step : arranged.strides[0] * type.size;
        check_rows(on, extents, row_bytes, pitch);
        resource.resType = CU_RESOURCE_TYPE_PITCH2D;
        resource.res.pitch2D = {address,           format.native(),   format.lanes(),
                                count(extents[1]), count(extents[0]), count(pitch)};
    }
    return make_texture(memory, resource, format, axes == 1 ? texel_space::linear_memory : texel_space::plane, 1,
                        options);
}

[[nodiscard, KILN_COLD]] inline texel_object_ptr make_surface(const cuda_array_state& array) {
    check_writable(array);
    const texel_grid& grid = array.grid;
    auto made = make_owned<texel_object>(array.storage, grid.format, grid.space, real_type(grid.format.type), true);
    const CUDA_RESOURCE_DESC resource = first_level_of(array);
    const context_guard guard{made->context->handle};
    const CUresult code = api::cuSurfObjectCreate.attempt(&made->handle, &resource);
    if (code == CUDA_ERROR_INVALID_VALUE) {
        fail<argument_error>("this CUDA array of shape {} allows no surface: it is too large for one, or its maker "
                             "did not ask for CUDA_ARRAY3D_SURFACE_LDST",
                             to_string(grid.shape));
    }
    api::cuSurfObjectCreate.check(code);
    return made;
}

}  // namespace kiln::detail
