#pragma once

#include "driver/state.hpp"

namespace kiln::simulator {

/// A CUDA array, kept as plain rows of device memory. Only copies can reach it.
struct texel_array {
    CUDA_ARRAY3D_DESCRIPTOR description;
    word row_bytes;
    word rows;  ///< in each layer or slice
    allocation_ptr block;
};

[[nodiscard]] const texel_array& array_at(CUarray handle);

/// Rewrites each end of a 3-D copy that is an array as the device memory that holds it.
template <class Description>
void see_arrays_as_memory(Description& job) {
    const auto rewrite = [](CUmemorytype& type, CUarray handle, CUdeviceptr& address, std::size_t& pitch,
                            std::size_t& rows) {
        if (type != CU_MEMORYTYPE_ARRAY) return;
        const texel_array& array = array_at(handle);
        type = CU_MEMORYTYPE_DEVICE;
        address = array.block->address;
        pitch = array.row_bytes;
        rows = array.rows;
    };
    rewrite(job.srcMemoryType, job.srcArray, job.srcDevice, job.srcPitch, job.srcHeight);
    rewrite(job.dstMemoryType, job.dstArray, job.dstDevice, job.dstPitch, job.dstHeight);
}

}  // namespace kiln::simulator
