#include <kiln/kiln.hpp>

extern "C" [[gnu::visibility("default")]] void add_one(kiln::gpu_array<int>& target,
                                                       const kiln::gpu_array<int>& source) {
    target = source + kiln::ones<int>(source.shape());
}

extern "C" [[gnu::visibility("default")]] CUstream current_stream() { return kiln::stream::current().native_handle(); }

extern "C" [[gnu::visibility("default")]] void make_zeros(kiln::gpu_array<int>& made) { made = kiln::zeros<int>(4); }

extern "C" [[gnu::visibility("default")]] void capture_callers(kiln::graph& made, void (*work)(kiln::gpu_array<int>&),
                                                               kiln::gpu_array<int>& array) {
    made.update([&] { work(array); });
}
