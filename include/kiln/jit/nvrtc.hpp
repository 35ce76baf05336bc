#pragma once

#include <kiln/core/errors.hpp>
#include <kiln/platform/components.hpp>
#include <kiln/platform/files.hpp>
#include <kiln/platform/shared_library.hpp>

#include <nvrtc.h>

#include <cstddef>
#include <string>
#include <vector>

namespace kiln::detail {

/// One copy of NVRTC, loaded.
class nvrtc_library {
    shared_library library_;
    bool has_functions_ = true;

    template <class Pointer>
    Pointer bind(const char* name) noexcept {
        const auto function = library_.function<Pointer>(name);
        has_functions_ = has_functions_ && function != nullptr;
        return function;
    }

public:
    [[gnu::cold]] explicit nvrtc_library(shared_library opened) : library_{opened}, file{real_path(opened.file())} {
        int major = 0;
        int minor = 0;
        int count = 0;
        if (!has_functions_ || nvrtcVersion(&major, &minor) != NVRTC_SUCCESS ||
            nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS) {
            problem = text("it lacks functions that kiln needs");
            return;
        }
        version = 1000 * major + 10 * minor;
        architectures = std::vector<int>(static_cast<std::size_t>(count));
        nvrtcGetSupportedArchs(architectures.data());
        const file_status status = status_of(file);
        build = text("{} {} {} {}", version, file, status.bytes, status.modified);
        problem =
            version < 12040 ? text("it is older than 12.4") : load_builtins(text(nvrtc_builtins_file, major, minor));
    }

    [[nodiscard, gnu::cold]] std::string description() const {
        return text("NVRTC {}.{} at {}", version / 1000, version % 1000 / 10, file);
    }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`
#define KILN_NVRTC_FUNCTION(name) const decltype(&::name) name = bind<decltype(&::name)>(#name)
    KILN_NVRTC_FUNCTION(nvrtcVersion);
    KILN_NVRTC_FUNCTION(nvrtcGetNumSupportedArchs);
    KILN_NVRTC_FUNCTION(nvrtcGetSupportedArchs);
    KILN_NVRTC_FUNCTION(nvrtcGetErrorString);
    KILN_NVRTC_FUNCTION(nvrtcCreateProgram);
    KILN_NVRTC_FUNCTION(nvrtcDestroyProgram);
    KILN_NVRTC_FUNCTION(nvrtcAddNameExpression);
    KILN_NVRTC_FUNCTION(nvrtcCompileProgram);
    KILN_NVRTC_FUNCTION(nvrtcGetLoweredName);
    KILN_NVRTC_FUNCTION(nvrtcGetProgramLogSize);
    KILN_NVRTC_FUNCTION(nvrtcGetProgramLog);
    KILN_NVRTC_FUNCTION(nvrtcGetCUBINSize);
    KILN_NVRTC_FUNCTION(nvrtcGetCUBIN);
    KILN_NVRTC_FUNCTION(nvrtcGetPTXSize);
    KILN_NVRTC_FUNCTION(nvrtcGetPTX);
#undef KILN_NVRTC_FUNCTION

    std::string file;
    int version = 0;                 ///< 1000 * major + 10 * minor
    std::vector<int> architectures;  ///< 10 * major + minor
    std::string build;               ///< differs between any two builds, patch releases included
    std::string problem;             ///< why it cannot be used, if it cannot

private:
    /// NVRTC opens its builtins by bare name, which fails outside the loader's path unless they are loaded already.
    [[nodiscard, gnu::cold]] std::string load_builtins(const std::string& name) const {
        if (shared_library::open(text("{}/{}", folder_of(file), name).c_str())) return {};
        for (const library_place& place : places_of({name})) {
            if (place.open()) return {};
        }
        return text("its {} is neither beside it nor in any other CUDA installation", name);
    }
};

}  // namespace kiln::detail
