#pragma once

#include <kiln/driver/detail/api/calls.hpp>

#include <cstddef>
#include <mutex>

// What a context keeps from one staged copy to the next.

namespace kiln::detail {

/// The pinned buffers through which a context's large copies of pageable memory pass, one for each thread. Pinning is
/// slow, so they are kept.
struct staging_area {
    static constexpr std::size_t most_lanes = 12;
    static constexpr std::size_t buffer_bytes = std::size_t{2} << 20;

    struct lane {
        void* buffer;
        CUstream stream;
    };

    /// Makes lanes until there are `wanted`, or the system refuses. Under the lock, with the context current.
    [[KILN_COLD]] void grow(std::size_t wanted) {
        for (; count < wanted; ++count) {
            lane& added = lanes[count];
            if (api::cuMemHostAlloc.attempt(&added.buffer, buffer_bytes, 0) != CUDA_SUCCESS) return;
            if (api::cuStreamCreate.attempt(&added.stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS) continue;
            api::cuMemFreeHost.attempt(added.buffer);
            return;
        }
    }

    /// The context must be current and idle.
    [[KILN_COLD]] void free_all() {
        for (; count > 0; --count) {
            api::cuStreamDestroy.attempt(lanes[count - 1].stream);
            api::cuMemFreeHost.attempt(lanes[count - 1].buffer);
        }
    }

    std::mutex mutex;  ///< held throughout a copy
    lane lanes[most_lanes] = {};
    std::size_t count = 0;
};

}  // namespace kiln::detail
