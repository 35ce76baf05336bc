#pragma once

#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/shape.hpp>
#include <kiln/driver/launch/launch.hpp>
#include <kiln/driver/texture/cuda_array_options.hpp>

#include <cstddef>
#include <cstdint>

// How an array's element type and shape become the driver's texel format and extents.

namespace kiln::detail {

/// What a texture unit holds. It has no 64-bit numbers, so those take two channels of 32 bits.
class texel_format {
public:
    /// Throws `argument_error` if there is no such texel.
    [[KILN_COLD]] texel_format(dtype of, std::int64_t count) : type{of}, channels{count} {
        if (type.kind == kind::record || type.kind == kind::boolean || type.brain) {
            fail<argument_error>(
                "a texel cannot hold a {}: it takes integers, half, float, double and complex numbers, "
                "with .channels for a short vector",
                name_of(type));
        }
        if ((channels != 1 && channels != 2 && channels != 4) || bytes() > 16) {
            fail<argument_error>("a texel has 1, 2 or 4 channels and at most 16 bytes, not {} of {}", channels,
                                 name_of(type));
        }
    }

    [[nodiscard]] std::size_t bytes() const noexcept { return static_cast<std::size_t>(channels) * type.size; }

    /// The type of one of the driver's channels.
    [[nodiscard]] dtype lane() const noexcept { return real_type(type).size == 8 ? dtype_of<int> : real_type(type); }

    [[nodiscard]] unsigned lanes() const noexcept { return static_cast<unsigned>(bytes() / lane().size); }

    [[nodiscard]] CUarray_format native() const noexcept {
        const std::uint32_t size = lane().size;
        if (lane().is_floating()) return size == 2 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
        if (lane().kind == kind::signed_integer)
            return size == 1   ? CU_AD_FORMAT_SIGNED_INT8
                   : size == 2 ? CU_AD_FORMAT_SIGNED_INT16
                               : CU_AD_FORMAT_SIGNED_INT32;
        return size == 1   ? CU_AD_FORMAT_UNSIGNED_INT8
               : size == 2 ? CU_AD_FORMAT_UNSIGNED_INT16
                           : CU_AD_FORMAT_UNSIGNED_INT32;
    }

    /// The axes of `extents` that are not the channels. Throws `shape_error` unless its last axis fits.
    [[nodiscard, KILN_COLD]] std::size_t axes_in(const shape& extents) const {
        if (channels == 1) return extents.size();
        if (extents.empty() || extents[-1] != channels) {
            fail<shape_error>("texels of {} channels need a last axis of {}, and the shape is {}", channels, channels,
                              to_string(extents));
        }
        return extents.size() - 1;
    }

    dtype type;
    std::int64_t channels;
};

/// What fetches from a texture or a surface take for coordinates.
enum class texel_space : std::uint8_t { line, plane, volume, lines, planes, cubemap, cubemaps, linear_memory };

/// The texels of one CUDA array, or of one level of a mipmap.
class texel_grid {
public:
    /// Throws `shape_error` or `argument_error` if there can be no such array.
    [[KILN_COLD]] texel_grid(dtype type, const kiln::shape& extents, const cuda_array_options& options)
        : format{type, options.channels}, shape{extents}, axes_{format.axes_in(extents)},
          has_layers_{options.layered || options.cubemap} {
        const std::size_t least = has_layers_ ? 2 : 1;
        if (checked_size(shape, type.size) == 0 || axes_ < least || axes_ > 3) {
            fail<shape_error>(
                "a {}CUDA array has {} to 3 axes besides its channels, and none is empty. The shape is {}",
                has_layers_ ? "layered " : "", least, to_string(shape));
        }
        space = static_cast<texel_space>(has_layers_ ? axes_ + 1 : axes_ - 1);
        if (options.cubemap) {
            if (axes_ != 3 || shape[1] != shape[2] || (options.layered ? shape[0] % 6 != 0 : shape[0] != 6)) {
                fail<shape_error>("a cubemap has the shape (6, n, n), or (6 * layers, n, n) if it is layered, not {}",
                                  to_string(shape));
            }
            space = options.layered ? texel_space::cubemaps : texel_space::cubemap;
        }
        if (options.gather && space != texel_space::plane) fail<argument_error>("only a 2-D CUDA array allows .gather");
    }

    /// Rearranges the extents or the origin of a region as the driver counts them. Absent axes get `missing`.
    [[nodiscard]] dimensions along_xyz(const axis_list& values, std::int64_t missing) const {
        if (space == texel_space::lines) return {values[1], missing, values[0]};
        return {values[axes_ - 1], axes_ > 1 ? values[axes_ - 2] : missing, axes_ > 2 ? values[0] : missing};
    }

    /// Besides the channels.
    [[nodiscard]] std::size_t axes() const noexcept { return axes_; }

    [[nodiscard]] std::size_t bytes() const noexcept {
        return static_cast<std::size_t>(size_of(shape)) * format.type.size;
    }

    [[nodiscard]] texel_grid at_level(std::int64_t level) const {
        texel_grid smaller = *this;
        for (std::size_t axis = has_layers_ ? 1 : 0; axis < axes_; ++axis)
            smaller.shape[axis] = shape[axis] >> level != 0 ? shape[axis] >> level : 1;
        return smaller;
    }

    /// Down to a single texel.
    [[nodiscard]] std::int64_t most_levels() const {
        std::int64_t levels = 1;
        while (at_level(levels - 1).shape != at_level(levels).shape) ++levels;
        return levels;
    }

    [[nodiscard]] CUDA_ARRAY3D_DESCRIPTOR native() const {
        const auto [width, height, depth] = along_xyz(shape, 0);
        const bool is_cube = space == texel_space::cubemap || space == texel_space::cubemaps;
        const bool is_layered = has_layers_ && space != texel_space::cubemap;
        return {static_cast<std::size_t>(width),
                static_cast<std::size_t>(height),
                static_cast<std::size_t>(depth),
                format.native(),
                format.lanes(),
                (is_layered ? unsigned{CUDA_ARRAY3D_LAYERED} : 0U) | (is_cube ? unsigned{CUDA_ARRAY3D_CUBEMAP} : 0U)};
    }

    texel_format format;
    kiln::shape shape;  ///< with the channels, if there are several
    texel_space space = texel_space::line;

private:
    std::size_t axes_;
    bool has_layers_;
};

/// The type of one channel in a format of the driver's. Of size 0 for a packed or compressed one.
[[nodiscard, KILN_COLD]] inline dtype lane_of(CUarray_format format) {
    if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4) {
        const int family = (format - CU_AD_FORMAT_UNORM_INT8X1) / 3;  // each has 1, 2 and 4 channels
        return number_type(family < 2 ? kind::unsigned_integer : kind::signed_integer, family % 2 == 0 ? 1 : 2);
    }
    for (const dtype type :
         {dtype_of<std::uint8_t>, dtype_of<std::uint16_t>, dtype_of<std::uint32_t>, dtype_of<std::int8_t>,
          dtype_of<std::int16_t>, dtype_of<std::int32_t>, dtype_of<half>, dtype_of<float>}) {
        if (texel_format{type, 1}.native() == format) return type;
    }
    return {0, 1, kind::record, false};
}

/// The grid of an array that another made. Throws `argument_error` unless its texels are of `type`.
[[nodiscard, KILN_COLD]] inline texel_grid grid_of(const CUDA_ARRAY3D_DESCRIPTOR& native, dtype type) {
    const dtype lane = lane_of(native.Format);
    const std::size_t bytes = std::size_t{lane.size} * native.NumChannels;
    if (texel_format{type, 1}.lane() != lane || bytes % type.size != 0) {
        fail<argument_error>("this CUDA array's texels are {} of {}, and cannot be seen as {}", native.NumChannels,
                             lane.size != 0 ? name_of(lane) : text("a packed format"), name_of(type));
    }
    const cuda_array_options options{.channels = bytes / type.size,
                                     .layered = (native.Flags & CUDA_ARRAY3D_LAYERED) != 0,
                                     .cubemap = (native.Flags & CUDA_ARRAY3D_CUBEMAP) != 0};
    shape extents;
    for (const std::size_t extent : {native.Depth, native.Height, native.Width}) {
        if (extent != 0) extents.push_back(extent);
    }
    if (options.channels != 1) extents.push_back(options.channels);
    return {type, extents, options};
}

}  // namespace kiln::detail
