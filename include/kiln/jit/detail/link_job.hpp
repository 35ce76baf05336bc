#pragma once

#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/launch/detail/image.hpp>
#include <kiln/driver/tallies.hpp>
#include <kiln/jit/detail/cache/compile_cache.hpp>
#include <kiln/jit/detail/defined_symbols.hpp>
#include <kiln/jit/detail/nvjitlink.hpp>
#include <kiln/jit/detail/source_job.hpp>
#include <kiln/jit/object_code.hpp>
#include <kiln/platform/thread_locale.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// Running nvJitLink on the parts of a program, in a form that the caches take.

namespace kiln::detail {

[[nodiscard, KILN_COLD]] inline nvjitlink_library::input input_kind(std::string_view image) noexcept {
    using input = nvjitlink_library::input;
    if (is_lto_ir(image)) return input::lto_ir;
    if (is_archive(image)) return input::host_library;
    if (is_fatbin(image)) return input::fatbin;
    if (is_elf(image)) return is_cubin(image) ? input::cubin : input::host_object;
    return input::ptx;
}

/// One run of nvJitLink.
class link_run : immovable {
public:
    [[KILN_COLD]] link_run(const nvjitlink_library& linker, const vector<std::string>& flags) : linker_{linker} {
        vector<const char*> options;
        options.reserve(flags.size() + 1);
        for (const std::string& flag : flags) options.push_back(whole_string(flag, "an option"));
        if (linker.version >= 12060) options.push_back("-no-cache");  // as for NVRTC
        has_failed_ = linker.create(&handle_, static_cast<std::uint32_t>(options.size()), options.data()) != 0;
    }
    ~link_run() {
        if (handle_ != nullptr) linker_.destroy(&handle_);
    }

    /// The linker would go on without an input that it refused, so the first failure ends the run.
    [[KILN_COLD]] void add(const object_code& part) {
        const std::string& image = part.image();
        const nvjitlink_library::input kind = input_kind(image);
        const std::size_t bytes = image.size() + (kind == nvjitlink_library::input::ptx ? 1 : 0);
        has_failed_ =
            has_failed_ || linker_.add(handle_, kind, image.c_str(), bytes, state_of(part)->name.c_str()) != 0;
    }

    /// With no image if it failed, and then with the errors in the log.
    [[nodiscard, KILN_COLD]] compiled_code finish(bool to_ptx) {
        compiled_code code;
        has_failed_ = has_failed_ || linker_.complete(handle_) != 0;
        code.log =
            text_of(linker_.error_log_size, linker_.error_log) + text_of(linker_.info_log_size, linker_.info_log);
        if (has_failed_ || code.log.find("Multiple definition") != std::string::npos) return code;
        code.image = to_ptx ? text_of(linker_.ptx_size, linker_.ptx) : output(linker_.cubin_size, linker_.cubin);
        return code;
    }

private:
    [[nodiscard, KILN_COLD]] std::string output(nvjitlink_library::size_getter get_size,
                                                nvjitlink_library::getter get) const {
        std::size_t size = 0;
        if (handle_ == nullptr || get_size(handle_, &size) != 0 || size == 0) return {};
        std::string bytes(size, '\0');
        return get(handle_, bytes.data()) == 0 ? bytes : std::string{};
    }

    [[nodiscard]] std::string text_of(nvjitlink_library::size_getter get_size, nvjitlink_library::getter get) const {
        const std::string bytes = output(get_size, get);
        return bytes.substr(0, bytes.find('\0'));
    }

    locale_keeper locale_;
    const nvjitlink_library& linker_;
    nvjitlink_library::handle handle_ = nullptr;
    bool has_failed_ = false;
};

/// All that a link depends on. It does not own the parts.
class link_job final : public cached_work {
public:
    [[KILN_COLD]] link_job(span<const object_code> parts, const toolchain& tools, vector<std::string> flags)
        : parts_{parts}, tools_{tools}, linker_{immortal<linkers>().of(*tools.nvrtc)},
          runtime_file_{find_device_runtime(immortal<toolkit_headers>().of(*tools.nvrtc))}, flags_{std::move(flags)} {
        flags_.push_back(text("-arch={}", tools.target));
        if (is_to_ptx()) flags_.push_back(text("-ptx"));
    }

    [[nodiscard, KILN_COLD]] std::string key() const override {
        sha256 hash;
        hash.add_field("kiln link 1");
        for (const std::string* file : {&linker_.file, &runtime_file_}) hash.add_field(build_of(*file));
        hash.add_field(text("{}", flags_.size()));
        for (const std::string& flag : flags_) hash.add_field(flag);
        for (const object_code& part : parts_) {
            hash.add_field(state_of(part)->name);
            hash.add_field(part.image());
        }
        return hash.finish();
    }

    /// The device runtime would add 200 kB of kernels to any result, so it joins only a link that misses it.
    [[nodiscard, KILN_COLD]] compiled_code run() const override {
        tallies::compilations.add();
        // A linker that prints its errors is spared an attempt that is sure to fail.
        const bool is_plainly_needed = linker_.prints_errors() && plainly_lacks_runtime();
        compiled_code code = is_plainly_needed ? compiled_code{} : attempt(nullptr);
        if (!code.image.empty()) return code;

        const bool is_needed = is_plainly_needed || code.log.find("'__cudaCDP") != std::string::npos ||
                               code.log.find("'cuda") != std::string::npos;
        if (is_needed && runtime_file_.empty()) {
            fail<unavailable_error>("kernels that launch kernels need the device runtime, {}, which is not beside the "
                                    "toolkit's headers. Install the CUDA toolkit (or conda's cuda-cudart-static, or "
                                    "from CUDA 12.9 the nvidia-cuda-runtime wheel)\n{}",
                                    device_runtime_files[0], code.log);
        }
        if (is_needed || (linker_.prints_errors() && !runtime_file_.empty())) {
            const object_code runtime = object_code::from_file(runtime_file_);
            code = attempt(&runtime);
        }
        if (!code.image.empty()) return code;
        throw compile_error{text("{} did not link for {} (with {}){}", names(), tools_.target, linker_.description(),
                                 linker_.prints_errors() ? ". Before 12.9, nvJitLink prints most causes, such as an "
                                                           "undefined name, on standard error alone"
                                                         : ""),
                            code.log};
    }

    [[nodiscard, KILN_COLD]] std::string report(const char* outcome) const override {
        return text("the link of {} for {}: {} ({})", names(), tools_.target, outcome, linker_.description());
    }

    [[nodiscard, KILN_COLD]] std::string names() const {
        std::string list;
        for (const object_code& part : parts_) append_item(list, state_of(part)->name);
        return list;
    }

private:
    [[nodiscard]] bool is_to_ptx() const noexcept { return tools_.target.starts_with("compute_"); }

    /// Whether a part names the device runtime, and none may be it. Names cannot be read in LTO-IR or a compressed
    /// fatbin.
    [[nodiscard, KILN_COLD]] bool plainly_lacks_runtime() const noexcept {
        bool is_named = false;
        for (const object_code& part : parts_) {
            if (is_archive(part.image())) return false;
            is_named = is_named || part.image().find("__cudaCDP2") != std::string::npos;
        }
        return is_named;
    }

    /// A cubin or PTX with the definitions of a part, if there is a way to one. A library gives only what is missing.
    [[nodiscard, KILN_COLD]] std::string readable(const object_code& part) const {
        const std::string& image = part.image();
        if (is_cubin(image) || is_ptx(image)) return image;
        if (!state_of(part)->sources.empty()) {
            source_unit unit = *state_of(part)->sources[0];
            unit.options.lto = false;
            unit.options.relocatable = true;
            try {
                return compile_source(unit.source, unit.options, unit.tools, unit.options.instantiate)->image;
            } catch (const compile_error&) {  // its headers need not be there any more
                return {};
            }
        }
        if (is_archive(image) || linker_.version < 13000) return {};
        vector<std::string> flags{text("-arch={}", tools_.target), text("-r")};  // which leaves names undefined
        if (is_lto_ir(image)) flags.push_back(text("-lto"));
        link_run alone{linker_, flags};
        alone.add(part);
        return alone.finish(false).image;
    }

    [[nodiscard, KILN_COLD]] compiled_code attempt(const object_code* runtime) const {
        bool is_all_lto = true;  // which the linker checks itself
        for (const object_code& part : parts_) is_all_lto = is_all_lto && is_lto_ir(part.image());
        vector<std::string> images(parts_.size());
        for (std::size_t i = 0; i < parts_.size() && parts_.size() > 1 && !is_all_lto; ++i)
            images[i] = readable(parts_[i]);
        if (std::string repeated = repeated_definitions(parts_, images); !repeated.empty())
            return {{}, {}, std::move(repeated), {}};
        link_run link{linker_, flags_};
        for (const object_code& part : parts_) link.add(part);
        if (runtime != nullptr) link.add(*runtime);
        return link.finish(is_to_ptx());
    }

    span<const object_code> parts_;
    const toolchain& tools_;
    const nvjitlink_library& linker_;
    std::string runtime_file_;  // empty if there is none
    vector<std::string> flags_;
};

}  // namespace kiln::detail
