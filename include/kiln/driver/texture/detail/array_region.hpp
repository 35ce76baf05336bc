#pragma once

#include <kiln/driver/detail/storage/pitched_copy.hpp>
#include <kiln/driver/detail/storage/transfer.hpp>
#include <kiln/driver/texture/detail/cuda_array_state.hpp>

#include <cstddef>
#include <cstdint>

// Describes part of a CUDA array to the driver's copies.

namespace kiln::detail {

/// A box of a CUDA array's texels, for the length of one copy.
class array_region {
public:
    /// Without an `origin`, `extents` must be the array's shape. Throws `shape_error` unless the box is inside.
    [[KILN_COLD]] array_region(const cuda_array_state& of, const shape& extents, const axis_list& origin) : array_{of} {
        const texel_grid& grid = of.grid;
        if (origin.empty() && extents != grid.shape) {
            fail<shape_error>(
                "cannot copy between shape {} and a CUDA array of shape {}: give an origin to copy a part",
                to_string(extents), to_string(grid.shape));
        }
        bool is_inside =
            origin.empty() || (origin.size() == grid.axes() && grid.format.axes_in(extents) == grid.axes());
        for (std::size_t i = 0; is_inside && i < origin.size(); ++i)
            is_inside = origin[i] >= 0 && origin[i] <= grid.shape[i] - extents[i];
        if (!is_inside) {
            fail<shape_error>("shape {} at {} does not lie inside a CUDA array of shape {}", to_string(extents),
                              to_string(origin), to_string(grid.shape));
        }
        size_ = grid.along_xyz(extents, 1);
        if (!origin.empty()) start_ = grid.along_xyz(origin, 0);
    }

    /// Queues a copy of contiguous texels.
    void write(const device_span& from) const {
        CUDA_MEMCPY3D copy = as_destination();
        copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.srcDevice = from.address;
        copy.srcPitch = copy.WidthInBytes;
        copy.srcHeight = copy.Height;
        queue(copy, overwritten(), from.resource);
    }

    /// Queues a copy of a region of the same size and format.
    void write(const array_region& from) const {
        if (array_.handle == from.array_.handle) return;  // only whole arrays are copied to each other
        CUDA_MEMCPY3D copy = as_destination();
        from.make_source(copy);
        queue(copy, overwritten(), from.array_.storage.get());
    }

    /// Queues a copy to contiguous texels.
    void read(const device_span& to) const {
        CUDA_MEMCPY3D copy = sized();
        make_source(copy);
        copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.dstDevice = to.address;
        copy.dstPitch = copy.WidthInBytes;
        copy.dstHeight = copy.Height;
        queue(copy, to.overwritten(), array_.storage.get());
    }

private:
    [[nodiscard]] static std::size_t count(std::int64_t value) noexcept { return static_cast<std::size_t>(value); }
    [[nodiscard]] std::size_t bytes(std::int64_t texels) const noexcept {
        return count(texels) * array_.grid.format.bytes();
    }

    [[nodiscard]] access overwritten() const noexcept {
        return {array_.storage.get(), true, bytes(volume_of(size_)) == array_.storage->bytes};
    }

    [[nodiscard]] CUDA_MEMCPY3D sized() const noexcept {
        CUDA_MEMCPY3D copy{};
        copy.WidthInBytes = bytes(size_.x);
        copy.Height = count(size_.y);
        copy.Depth = count(size_.z);
        return copy;
    }

    [[nodiscard]] CUDA_MEMCPY3D as_destination() const {
        check_writable(array_);
        CUDA_MEMCPY3D copy = sized();
        copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.dstArray = array_.handle;
        copy.dstXInBytes = bytes(start_.x);
        copy.dstY = count(start_.y);
        copy.dstZ = count(start_.z);
        return copy;
    }

    void make_source(CUDA_MEMCPY3D& copy) const noexcept {
        copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.srcArray = array_.handle;
        copy.srcXInBytes = bytes(start_.x);
        copy.srcY = count(start_.y);
        copy.srcZ = count(start_.z);
    }

    void queue(const CUDA_MEMCPY3D& copy, access written, tracked_resource* source) const {
        if (volume_of(size_) == 0) return;
        if (!same_context(*written.resource->context, *source->context))
            fail<argument_error>("a CUDA array is copied within its own context: use to(context) on a gpu_array");
        access accesses[] = {written, {source, false}};
        enqueue_copy(stream_for(source->context), accesses, [&](CUstream on) { api::cuMemcpy3DAsync(&copy, on); });
    }

    const cuda_array_state& array_;
    dimensions size_;
    dimensions start_{0, 0, 0};
};

}  // namespace kiln::detail
