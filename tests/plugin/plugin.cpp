#include <kiln/kiln.hpp>

extern "C" [[gnu::visibility("default")]] void add_one(kiln::gpu_array<int>& target,
                                                       const kiln::gpu_array<int>& source) {
    target = source + kiln::ones<int>(source.shape());
}

extern "C" [[gnu::visibility("default")]] CUstream current_stream() { return kiln::stream::current().native_handle(); }
