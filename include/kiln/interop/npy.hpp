#pragma once

#include <kiln/array/gpu_array.hpp>
#include <kiln/array/memory/host_view.hpp>
#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/driver/detail/storage/transfer.hpp>
#include <kiln/interop/npy/detail/header.hpp>
#include <kiln/platform/draft_file.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <system_error>
#include <vector>

// NumPy's .npy files, to and from the device.

namespace kiln {
namespace detail {

static_assert(std::endian::native == std::endian::little, "CUDA's hosts are little-endian, as its devices are");

/// The most host memory that the elements of a file take at once. Every element's size divides it.
inline constexpr std::size_t npy_chunk_bytes = 4 << 20;

/// Calls `move(device_span, buffer)` for each successive piece of a contiguous view.
template <class Move>
void for_each_chunk(const any_view& place, const Move& move) {
    const device_span all = bytes_of(place);
    std::vector<char> buffer(least_of(all.bytes, npy_chunk_bytes));
    for (std::size_t done = 0; done < all.bytes; done += buffer.size()) {
        buffer.resize(least_of(buffer.size(), all.bytes - done));
        move(device_span{all.resource, all.address + done, buffer.size()}, std::span{buffer});
    }
}

/// A regular file, open for reading. Failures are `file_error`s that give only the cause.
class input_file {
public:
    explicit input_file(const std::filesystem::path& path) {
        std::error_code problem;
        const bool is_regular = std::filesystem::is_regular_file(path, problem);
        if (!is_regular) throw file_error{problem ? problem.message() : "it is not a regular file"};
        stream_.open(path, std::ios::binary | std::ios::ate);
        if (!stream_) fail_with_errno();
        size_ = static_cast<std::uint64_t>(stream_.tellg());
    }

    [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

    void read(std::uint64_t offset, std::span<char> into) {
        stream_.seekg(static_cast<std::streamoff>(offset)).read(into.data(), std::ssize(into));
        if (stream_.eof()) fail<file_error>("it was truncated while it was being read");
        if (!stream_) fail_with_errno();
    }

    /// Up to `most` bytes.
    [[nodiscard]] std::string peek(std::uint64_t offset, std::uint64_t most) {
        std::string bytes(least_of(most, size_ - offset), '\0');
        read(offset, bytes);
        return bytes;
    }

private:
    std::ifstream stream_;
    std::uint64_t size_ = 0;
};

/// A number type as a program spells it.
[[nodiscard]] inline std::string cpp_name_of(dtype type) {
    return text(type.is_integer()   ? "std::{}_t"
                : type.is_complex() ? "std::{}"
                : type.is_float16() ? "kiln::{}"
                                    : "{}",
                name_of(type));
}

/// The header of a file that does hold the elements that it promises, and of type `wanted`.
[[nodiscard]] inline npy_header checked_npy_header(input_file& file, dtype wanted) {
    const npy_header header = parse_npy_header(file.peek(0, longest_npy_header));
    const std::uint64_t needed = header.data_bytes();
    const std::uint64_t present = file.size() - header.data_offset;
    if (present < needed) {  // like numpy.load, it ignores what follows the array
        fail<file_error>("it is truncated: shape {} of {} takes {} bytes, and {} follow the header",
                         to_string(header.shape), name_of(header.type), needed, present);
    }
    if (header.type != wanted) {
        fail<file_error>("it holds {} elements, not {}: write load_npy<{}>, and convert with kiln::astype<{}>",
                         name_of(header.type), name_of(wanted), cpp_name_of(header.type), cpp_name_of(wanted));
    }
    return header;
}

/// Turns elements as a file has them into elements as the device needs them.
inline void to_native(std::span<char> elements, const npy_header& header) {
    const std::size_t width = real_type(header.type).size;
    if (header.type.kind == kind::boolean) {
        for (char& byte : elements) byte = static_cast<char>(byte != 0);  // NumPy takes any other byte as true
    } else if (header.is_big_endian) {
        for (std::size_t at = 0; at < elements.size(); at += width) std::ranges::reverse(elements.subspan(at, width));
    }
}

[[nodiscard]] inline any_view read_npy(const std::filesystem::path& path, dtype type) try {
    input_file file{path};
    const npy_header header = checked_npy_header(file, type);
    any_view place = new_storage(default_context(), type, header.shape);
    std::uint64_t offset = header.data_offset;
    for_each_chunk(place, [&](const device_span& to, std::span<char> buffer) {
        file.read(offset, buffer);
        offset += buffer.size();
        to_native(buffer, header);
        upload(to, buffer.data());
    });
    if (!header.is_fortran_order) return place;
    place.layout = column_major_layout(header.shape);
    return evaluated(load_node(place));
} catch (const file_error& cause) {
    fail<file_error>("cannot load '{}': {}", path.string(), cause.what());
}

inline void write_npy(const std::filesystem::path& path, const node_ptr& value) try {
    const any_view* const place = loaded_view(*value);
    const bool is_fortran_order =
        place != nullptr && !place->layout.is_contiguous() && transposed(place->layout).is_contiguous();
    draft_file file{path};
    file.write(format_npy_header(value->type(), value->shape(), is_fortran_order));
    const any_view source = contiguous(is_fortran_order ? rearranged(value, &transposed) : value);
    for_each_chunk(source, [&](const device_span& from, std::span<char> buffer) {
        download(buffer.data(), from);
        file.write(buffer);
    });
    file.commit();
} catch (const file_error& cause) {
    fail<file_error>("cannot save '{}': {}", path.string(), cause.what());
}

}  // namespace detail

/// A new array in `context::current()` with the contents of a .npy file, of any version, order and byte order. Throws
/// `file_error`, before it allocates, for a file that is damaged or does not hold elements of type `T`.
template <class T>
[[nodiscard]] gpu_array<T> load_npy(const std::filesystem::path& path) {
    static_assert(detail::arithmetic<T>, "load_npy reads arrays of numbers: save each field of a struct by itself");
    return gpu_array<T>{detail::read_npy(path, detail::dtype_of<T>)};
}

/// Writes an array, a view or an expression as `numpy.save` does, to exactly `path`. The file appears whole or not at
/// all: after a `file_error` or any other exception, an existing one is unchanged. It keeps its owner and permissions.
template <detail::array_like A>
void save_npy(const std::filesystem::path& path, const A& source) {
    static_assert(detail::arithmetic<detail::value_of<A>>,
                  "save_npy writes arrays of numbers: save each field of a struct by itself");
    detail::write_npy(path, graph_of(source));
}

}  // namespace kiln
