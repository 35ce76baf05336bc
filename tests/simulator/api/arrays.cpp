#include "driver/arrays.hpp"
#include "api/entry_point.hpp"

// CUDA arrays, and the handles of textures and surfaces. No instruction fetches through those.

namespace kiln::simulator {
namespace {

constexpr std::size_t most_array_extent = 1 << 16;

struct array_tables {
    handle_table<CUarray, texel_array> arrays{driver().serial, "array"};
    handle_table<CUmipmappedArray, std::vector<CUarray>> mipmaps{driver().serial, "mipmapped array"};
    handle_table<void*, CUDA_RESOURCE_DESC> objects{driver().serial, "texture or surface"};
};

array_tables& all_arrays() {
    static auto* const tables = new array_tables;
    return *tables;
}

word channel_bytes(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: lacks("the array format ", static_cast<int>(format));
    }
}

void create_array(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* description) {
    const std::shared_ptr<context>& owner = current_context();
    const CUDA_ARRAY3D_DESCRIPTOR& wanted = required(description);
    if (wanted.Width == 0 || std::max({wanted.Width, wanted.Height, wanted.Depth}) > most_array_extent)
        fail(CUDA_ERROR_INVALID_VALUE, "an array's extents are at most ", most_array_extent);
    const word row_bytes = wanted.Width * wanted.NumChannels * channel_bytes(wanted.Format);
    const word rows = std::max<word>(wanted.Height, 1);
    allocation block{.bytes = row_bytes * rows * std::max<word>(wanted.Depth, 1),
                     .owner = owner,
                     .device = owner->device,
                     .name = "a CUDA array"};
    device_capacity& capacity = device_at(block.device).capacity;
    block.charged_bytes = capacity.footprint(block.bytes);
    capacity.take(block.charged_bytes);
    const texel_array made{wanted, row_bytes, rows, driver().memory.add(std::move(block))};
    required(handle) = all_arrays().arrays.add(std::make_shared<texel_array>(made));
}

/// Nothing promises that this waits for queued work, so a copy that is still queued faults.
void destroy_array(CUarray handle) { driver().memory.remove(all_arrays().arrays.remove(handle)->block); }

void describe_array(CUDA_ARRAY3D_DESCRIPTOR* description, CUarray handle) {
    required(description) = array_at(handle).description;
}

void create_mipmap(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* description, unsigned count) {
    CUDA_ARRAY3D_DESCRIPTOR level = required(description);
    const auto levels = std::make_shared<std::vector<CUarray>>(count);
    const auto halve = [](std::size_t& extent) { extent = extent > 1 ? extent / 2 : extent; };
    for (CUarray& each : *levels) {
        create_array(&each, &level);
        halve(level.Width);
        halve(level.Height);
        if ((level.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) == 0) halve(level.Depth);
    }
    required(handle) = all_arrays().mipmaps.add(levels);
}

void destroy_mipmap(CUmipmappedArray handle) {
    const auto levels = all_arrays().mipmaps.remove(handle);
    for (CUarray each : *levels) destroy_array(each);
}

void get_mipmap_level(CUarray* level, CUmipmappedArray handle, unsigned index) {
    const std::vector<CUarray>& levels = *all_arrays().mipmaps.at(handle);
    if (index >= levels.size()) fail(CUDA_ERROR_INVALID_VALUE, "there is no level ", index);
    required(level) = levels[index];
}

void create_surface(CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
    std::ignore = current_context();
    void* const made = all_arrays().objects.add(std::make_shared<CUDA_RESOURCE_DESC>(required(resource)));
    required(handle) = reinterpret_cast<word>(made);
}

void create_texture(CUtexObject* handle, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* /*sampling*/,
                    const CUDA_RESOURCE_VIEW_DESC* /*view*/) {
    create_surface(handle, resource);
}

void destroy_texel_object(CUtexObject handle) { all_arrays().objects.remove(reinterpret_cast<void*>(handle)); }

}  // namespace

const texel_array& array_at(CUarray handle) { return *all_arrays().arrays.at(handle); }

KILN_ENTRY_POINT(cuArray3DCreate, 3020, "_v2", create_array);
KILN_ENTRY_POINT(cuArray3DGetDescriptor, 3020, "_v2", describe_array);
KILN_ENTRY_POINT(cuArrayDestroy, 2000, "", destroy_array);
KILN_ENTRY_POINT(cuMipmappedArrayCreate, 5000, "", create_mipmap);
KILN_ENTRY_POINT(cuMipmappedArrayDestroy, 5000, "", destroy_mipmap);
KILN_ENTRY_POINT(cuMipmappedArrayGetLevel, 5000, "", get_mipmap_level);
KILN_ENTRY_POINT(cuTexObjectCreate, 5000, "", create_texture);
KILN_ENTRY_POINT(cuTexObjectDestroy, 5000, "", destroy_texel_object);
KILN_ENTRY_POINT(cuSurfObjectCreate, 5000, "", create_surface);
KILN_ENTRY_POINT(cuSurfObjectDestroy, 5000, "", destroy_texel_object);

}  // namespace kiln::simulator
