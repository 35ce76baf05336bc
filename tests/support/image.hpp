#pragma once

#include <kiln/kiln.hpp>

namespace test {

/// A user's own type that is a kernel argument.
struct image {
    kiln::gpu_array<float> pixels;
};

}  // namespace test

template <>
struct kiln::kernel_argument<test::image> {
    static auto convert(test::image& picture) { return picture.pixels.view(); }
};
