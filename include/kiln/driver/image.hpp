#pragma once

#include <kiln/driver/calls.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// Device code as bytes: a cubin, a fatbin or PTX.

namespace kiln::detail {

/// Why `image` cannot be device code, or null. The driver takes no size, and would read past the end of a cut one.
[[nodiscard, gnu::cold]] inline const char* image_defect(std::string_view image) noexcept {
    const auto field = [&](std::size_t offset, std::size_t bytes) {
        std::uint64_t value = 0;
        std::memcpy(&value, image.data() + offset, bytes);
        return value;
    };
    const auto holds = [&](std::uint64_t offset, std::uint64_t bytes) {
        return offset <= image.size() && bytes <= image.size() - offset;
    };
    if (image.starts_with("\177ELF")) {
        // The tables of segments and of sections come last in a cubin.
        const bool whole = holds(0, 64) && holds(field(32, 8), field(54, 2) * field(56, 2)) &&
                           holds(field(40, 8), field(58, 2) * field(60, 2));
        return whole ? nullptr : "the cubin is truncated";
    }
    if (image.starts_with("\x50\xed\x55\xba"))
        return holds(0, 16) && holds(field(6, 2), field(8, 8)) ? nullptr : "the fatbin is truncated";
    return image.find(".version") != std::string_view::npos ? nullptr : "it is not a cubin, a fatbin or PTX";
}

/// Loads into the current context. A string's terminating zero is what ends PTX.
[[nodiscard, gnu::cold]] inline CUmodule load_image(const std::string& image) {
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
