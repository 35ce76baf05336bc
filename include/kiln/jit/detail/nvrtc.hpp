#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/errors.hpp>
#include <kiln/platform/components.hpp>
#include <kiln/platform/files.hpp>
#include <kiln/platform/function_binder.hpp>
#include <kiln/platform/shared_library.hpp>

#include <nvrtc.h>

#include <cstddef>
#include <string>

// The part of NVRTC that kiln uses, bound at run time.

namespace kiln::detail {

/// Differs between any two builds of a tool, patch releases included.
[[nodiscard, KILN_COLD]] inline std::string build_of(const std::string& file) {
    const file_status status = status_of(file);
    return text("{} {} {}", file, status.bytes, status.modified);
}

/// One copy of NVRTC, loaded.
class nvrtc_library {
    function_binder library_;

public:
    [[KILN_COLD]] explicit nvrtc_library(shared_library opened) : library_{opened}, file{real_path(opened.file())} {
        int major = 0;
        int minor = 0;
        int count = 0;
        if (!library_.has_all() || nvrtcVersion(&major, &minor) != NVRTC_SUCCESS ||
            nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS) {
            problem = text("it lacks functions that kiln needs");
            return;
        }
        version = 1000 * major + 10 * minor;
        architectures = vector<int>(static_cast<std::size_t>(count));
        nvrtcGetSupportedArchs(architectures.data());
        build = text("{} {}", version, build_of(file));
        problem =
            version < 12040 ? text("it is older than 12.4") : load_builtins(text(nvrtc_builtins_file, major, minor));
    }

    [[nodiscard, KILN_COLD]] std::string description() const {
        return text("NVRTC {}.{} at {}", version / 1000, version % 1000 / 10, file);
    }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`
#define KILN_NVRTC_FUNCTION(name) const decltype(&::name) name = library_(#name)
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
    KILN_NVRTC_FUNCTION(nvrtcGetLTOIRSize);
    KILN_NVRTC_FUNCTION(nvrtcGetLTOIR);
#undef KILN_NVRTC_FUNCTION

    std::string file;
    int version = 0;            ///< 1000 * major + 10 * minor
    vector<int> architectures;  ///< 10 * major + minor
    std::string build;          ///< for the keys of the cache
    std::string problem;        ///< why it cannot be used, if it cannot

private:
    /// NVRTC opens its builtins by bare name, which fails outside the loader's path unless they are loaded already.
    [[nodiscard, KILN_COLD]] std::string load_builtins(const std::string& name) const {
        if (shared_library::open(text("{}/{}", folder_of(file), name).c_str())) return {};
        for (const library_place& place : places_of({name})) {
            if (place.open()) return {};
        }
        return text("its {} is neither beside it nor in any other CUDA installation", name);
    }
};

}  // namespace kiln::detail
