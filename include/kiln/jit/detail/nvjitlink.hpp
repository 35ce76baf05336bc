#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/errors.hpp>
#include <kiln/jit/detail/nvrtc.hpp>
#include <kiln/platform/components.hpp>
#include <kiln/platform/files.hpp>
#include <kiln/platform/function_binder.hpp>
#include <kiln/platform/shared_library.hpp>
#include <kiln/platform/tool_files.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

// Finds the linker and the device runtime that go with a compiler.

namespace kiln::detail {

/// One copy of nvJitLink, loaded. Its functions are declared here, since a toolkit may come without its header.
class nvjitlink_library {
    function_binder library_;

public:
    using handle = struct link_job_of_nvjitlink*;
    using size_getter = int (*)(handle, std::size_t*);
    using getter = int (*)(handle, char*);

    enum class input : int { cubin = 1, ptx, lto_ir, fatbin, host_object, host_library };

    [[KILN_COLD]] explicit nvjitlink_library(shared_library opened) : library_{opened}, file{real_path(opened.file())} {
        unsigned major = 0;
        unsigned minor = 0;
        if (library_.has_all() && get_version(&major, &minor) == 0)
            version = static_cast<int>(1000 * major + 10 * minor);
    }

    [[nodiscard, KILN_COLD]] std::string description() const {
        return text("nvJitLink {}.{} at {}", version / 1000, version % 1000 / 10, file);
    }

    /// Whether it writes to standard error what is wrong with a link, and logs only that it failed.
    [[nodiscard]] bool prints_errors() const noexcept { return version < 12090; }

    int (*get_version)(unsigned*, unsigned*) = library_("nvJitLinkVersion");
    int (*create)(handle*, std::uint32_t, const char**) = library_("nvJitLinkCreate");
    int (*destroy)(handle*) = library_("nvJitLinkDestroy");
    int (*add)(handle, input, const void*, std::size_t, const char*) = library_("nvJitLinkAddData");
    int (*complete)(handle) = library_("nvJitLinkComplete");
    size_getter cubin_size = library_("nvJitLinkGetLinkedCubinSize");
    getter cubin = library_("nvJitLinkGetLinkedCubin");
    size_getter ptx_size = library_("nvJitLinkGetLinkedPtxSize");
    getter ptx = library_("nvJitLinkGetLinkedPtx");
    size_getter error_log_size = library_("nvJitLinkGetErrorLogSize");
    getter error_log = library_("nvJitLinkGetErrorLog");
    size_getter info_log_size = library_("nvJitLinkGetInfoLogSize");
    getter info_log = library_("nvJitLinkGetInfoLog");

    std::string file;
    int version = 0;  ///< 1000 * major + 10 * minor; 0 if it lacks functions that kiln needs
};

/// Throws `unavailable_error` unless there is one of the compiler's major version that is at least as new.
[[nodiscard, KILN_COLD]] inline nvjitlink_library find_linker(const std::string& compiler_file, int compiler_version) {
    const std::string name = text(nvjitlink_file, compiler_version / 1000);
    const std::string folder = folder_of(compiler_file);
    // CUDA 12's wheels each have a root of their own, side by side.
    vector<library_place> places{
        {text("{}/{}", folder, name)},
        {text("{}/../../nvjitlink/{}/{}", folder, folder.substr(folder_of(folder).size() + 1), name)}};
    for (library_place& place : places_of({name})) places.push_back(std::move(place));
    std::string refused;
    const shared_library found = first_suitable(places, refused, [&](const shared_library& library) {
        const nvjitlink_library linker{library};
        return linker.version < compiler_version ? text("{} is too old", linker.description()) : std::string{};
    });
    if (found) return nvjitlink_library{found};
    fail<unavailable_error>(
        "linking needs nvJitLink {}.{} or a later {}.x, to go with NVRTC.{} Install the CUDA toolkit "
        "(or the nvidia-nvjitlink wheel, or conda's libnvjitlink). kiln looked for: {}",
        compiler_version / 1000, compiler_version % 1000 / 10, compiler_version / 1000, refused, to_string(places));
}

/// The linker of each NVRTC, looked for once.
class linkers {
public:
    [[nodiscard, KILN_COLD]] const nvjitlink_library& of(const nvrtc_library& nvrtc) {
        const std::lock_guard lock{mutex_};
        for (const auto& [compiler, linker] : found_) {
            if (compiler == &nvrtc) return *linker;
        }
        // Kept for good, as the library itself is.
        return *found_.emplace_back(&nvrtc, new nvjitlink_library{find_linker(nvrtc.file, nvrtc.version)}).second;
    }

private:
    std::mutex mutex_;
    vector<std::pair<const nvrtc_library*, const nvjitlink_library*>> found_;
};

/// The static library that kernels launch kernels through, from the installation of one of these header folders.
/// Empty if none has it.
[[nodiscard, KILN_COLD]] inline std::string find_device_runtime(const path_list& header_folders) {
    for (const std::string& folder : header_folders) {
        for (const char* name : device_runtime_files) {
            if (std::string path = text("{}/{}", folder_of(folder), name); status_of(path).is_file) return path;
        }
    }
    return {};
}

}  // namespace kiln::detail
