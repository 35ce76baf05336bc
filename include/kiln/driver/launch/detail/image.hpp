#pragma once

#include <kiln/driver/detail/api/calls.hpp>
#include <kiln/driver/detail/storage/host_range.hpp>
#include <kiln/platform/files.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

// Device code as bytes: a cubin, a fatbin or PTX, and what else the linker takes.

namespace kiln::detail {

/// What an image can be given as.
template <class Bytes>
concept image_bytes = std::convertible_to<const Bytes&, std::string_view> || host_range<const Bytes>;

template <image_bytes Bytes>
[[nodiscard]] std::string copy_of_image(const Bytes& image) {
    if constexpr (std::is_pointer_v<Bytes>) {
        return image;
    } else {
        return {reinterpret_cast<const char*>(std::data(image)), host_span(image).size_bytes()};
    }
}

[[nodiscard]] inline bool holds_bytes(std::string_view image, std::uint64_t offset, std::uint64_t bytes) noexcept {
    return offset <= image.size() && bytes <= image.size() - offset;
}

/// A number in a header, or 0 beyond the end.
[[nodiscard, KILN_COLD]] inline std::uint64_t field_of(std::string_view image, std::size_t offset,
                                                       std::size_t bytes) noexcept {
    std::uint64_t value = 0;
    if (holds_bytes(image, offset, bytes)) std::memcpy(&value, image.data() + offset, bytes);
    return value;
}

[[nodiscard]] inline bool is_elf(std::string_view image) noexcept { return image.starts_with("\177ELF"); }
[[nodiscard]] inline bool is_fatbin(std::string_view image) noexcept { return image.starts_with("\x50\xed\x55\xba"); }
[[nodiscard]] inline bool is_archive(std::string_view image) noexcept { return image.starts_with("!<arch>\n"); }
[[nodiscard]] inline bool is_lto_ir(std::string_view image) noexcept {
    return image.starts_with("\xed\x43\x4e\x7f") || image.starts_with("BC\xc0\xde");
}

[[nodiscard]] inline bool is_ptx(std::string_view image) noexcept {
    return !is_elf(image) && !is_fatbin(image) && !is_archive(image) && !is_lto_ir(image) &&
           image.find(".version") != std::string_view::npos;
}

[[nodiscard]] inline bool is_cubin(std::string_view image) noexcept {
    constexpr std::uint64_t cuda_machine = 190;
    return is_elf(image) && field_of(image, 18, 2) == cuda_machine;
}

/// Not a relocatable one.
[[nodiscard]] inline bool is_finished_cubin(std::string_view image) noexcept {
    constexpr std::uint64_t executable = 2;
    return is_cubin(image) && field_of(image, 16, 2) == executable;
}

/// Why `image` cannot be linked, or null. The driver takes no size, and would read past the end of a cut one.
[[nodiscard, KILN_COLD]] inline const char* linker_input_defect(std::string_view image) noexcept {
    const auto field = [&](std::size_t offset, std::size_t bytes) { return field_of(image, offset, bytes); };
    const auto holds = [&](std::uint64_t offset, std::uint64_t bytes) { return holds_bytes(image, offset, bytes); };
    if (is_elf(image)) {
        // The tables of segments and of sections come last in a cubin.
        const bool whole = holds(0, 64) && holds(field(32, 8), field(54, 2) * field(56, 2)) &&
                           holds(field(40, 8), field(58, 2) * field(60, 2));
        return whole ? nullptr : "the cubin is truncated";
    }
    if (is_fatbin(image)) return holds(0, 16) && holds(field(6, 2), field(8, 8)) ? nullptr : "the fatbin is truncated";
    return is_archive(image) || is_lto_ir(image) || is_ptx(image) ? nullptr : "it is not a cubin, a fatbin or PTX";
}

/// Why `image` cannot be loaded, or null.
[[nodiscard, KILN_COLD]] inline const char* image_defect(std::string_view image) noexcept {
    if (const char* defect = linker_input_defect(image)) return defect;
    const bool is_for_linker = is_archive(image) || is_lto_ir(image) || (is_elf(image) && !is_cubin(image));
    return is_for_linker ? "it is LTO-IR, an object file or a library, and has to pass through kiln::link" : nullptr;
}

/// Throws `file_error` if the file cannot be read, or `defect_of` finds fault with it.
[[nodiscard, KILN_COLD]] inline std::string read_image(const std::string& path,
                                                       const char* (&defect_of)(std::string_view)) {
    std::optional<std::string> bytes = read_file(path);
    if (!bytes) {
        fail<file_error>("cannot load {}: {}", path,
                         status_of(path).is_file ? "it cannot be read" : "there is no such file");
    }
    if (const char* defect = defect_of(*bytes)) fail<file_error>("cannot load {}: {}", path, defect);
    return std::move(*bytes);
}

/// Loads into the current context. A string's terminating zero is what ends PTX.
[[nodiscard, KILN_COLD]] inline CUmodule load_image(const std::string& image) {
    char log[4096] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
    CUmodule loaded = nullptr;
    const CUresult code = api::cuModuleLoadDataEx.attempt(&loaded, image.c_str(), 2, options, values);
    if (code == CUDA_ERROR_INVALID_PTX) throw compile_error{"the driver could not compile this PTX:", log};
    if (code != CUDA_SUCCESS) fail_call(code, "cuModuleLoadDataEx", text(log[0] != '\0' ? "\n{}" : "", log));
    return loaded;
}

}  // namespace kiln::detail
