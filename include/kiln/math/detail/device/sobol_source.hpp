#pragma once

// Device source: points of a Sobol sequence.

namespace kiln::detail::device_source {

inline constexpr const char* sobol = R"(
// `table` holds the number of dimensions, then each dimension's bits at point 0, then a row of direction vectors for
// each bit of a point's Gray code.
__device__ inline uint64 sobol_bits(const uint64* table, int64 dimension, uint64 point) {
    const uint64 dimensions = table[0];
    const uint64* column = table + 1 + dimension;
    uint64 bits = *column;
    for (uint64 code = point ^ point >> 1; code != 0; code &= code - 1) bits ^= column[__ffsll(code) * dimensions];
    return bits;
}
)";

}  // namespace kiln::detail::device_source
