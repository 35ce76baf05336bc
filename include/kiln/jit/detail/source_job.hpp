#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/detail/allowances.hpp>
#include <kiln/jit/detail/cache/compile_cache.hpp>
#include <kiln/jit/detail/cache/include_scan.hpp>
#include <kiln/jit/detail/compile_advice.hpp>
#include <kiln/jit/detail/device/standard_headers.hpp>
#include <kiln/jit/detail/header_copies.hpp>
#include <kiln/jit/detail/option_check.hpp>
#include <kiln/jit/detail/source_text.hpp>
#include <kiln/platform/components.hpp>

#include <mutex>
#include <string>
#include <string_view>

// Turns a user's source and options into a job for the compiler.

namespace kiln::detail {

/// The header folders that go with each NVRTC, looked for once.
class toolkit_headers {
public:
    [[nodiscard, KILN_COLD]] const path_list& of(const nvrtc_library& nvrtc) {
        const std::lock_guard lock{mutex_};
        if (const path_list* const known = folders_.find(&nvrtc)) return *known;
        return folders_[&nvrtc] = header_folders(nvrtc.file, nvrtc.version / 1000);
    }

private:
    std::mutex mutex_;
    hash_map<const nvrtc_library*, path_list> folders_;
};

[[nodiscard, KILN_COLD]] inline vector<std::string> flags_for(const compile_options& options,
                                                              const nvrtc_library& nvrtc) {
    vector<std::string> flags;
    bool has_dialect = false;
    for (const std::string& given : options.flags) {
        const std::string_view flag = without_outer_spaces(given);  // as NVRTC reads it
        has_dialect = has_dialect || flag.starts_with("-std") || flag.starts_with("--std");
        flags.push_back(text("{}", flag));
    }
    if (!flags.empty() && (flags.back() == "-I" || flags.back() == "--include-path"))
        fail<argument_error>("the last flag, {}, lacks its folder", flags.back());
    if (!has_dialect) flags.push_back(text("--std=c++20"));
    if (options.fast_math) flags.push_back(text("--use_fast_math"));
    if (options.debug || options.line_info) flags.push_back(text(options.debug ? "-G" : "-lineinfo"));
    if (options.lto || options.relocatable) flags.push_back(text(options.lto ? "-dlto" : "-rdc=true"));
    for (const define& macro : options.defines) {
        if (without_outer_spaces(macro.name) == "NDEBUG") flags.push_back(text("-DNDEBUG"));  // `assert` is built in
    }
    for (const std::string& folder : options.include_paths) flags.push_back(include_flag(folder));
    for (const std::string& folder : immortal<toolkit_headers>().of(nvrtc)) flags.push_back(include_flag(folder));
    return flags;
}

/// The include folders that are not the toolkit's, which come last.
[[nodiscard, KILN_COLD]] inline path_list users_folders(const compile_job& job) {
    const std::size_t toolkits = immortal<toolkit_headers>().of(*job.tools->nvrtc).size();
    compile_job::strings flags = job.flags;
    for (std::size_t i = 0; i < toolkits; ++i) flags.pop_back();
    return option_values(flags, "-I", "--include-path");
}

/// Calls `use` with the job for a source. The job points to strings that live only as long as this call. `head` is
/// source of kiln's own, which comes first, out of reach of all that the user's defines or is allowed.
template <class Result>
[[nodiscard, KILN_COLD]] Result with_job(std::string_view source, const compile_options& options,
                                         const toolchain& tools, span<const std::string> names,
                                         Result (&use)(const compile_job&), std::string_view head = {}) {
    // NVRTC looks for quoted headers beside the including file, and --no-source-include would turn that off for every
    // header too. So the source is placed in a folder that cannot exist, and #line gives it back its name.
    const std::string path = text("{}{}", impossible_folder, options.name);
    vector<header> headers{{allowances::header_name, ""}};
    for (const define& macro : options.defines)
        headers.push_back({text("kiln/macro {}", headers.size()), definition_of(macro)});
    std::string placed = text("{}", head);
    for (const header& first : headers) append(placed, "#include <{}>\n", first.name);
    append(placed, "{}{}", line_directive(options.name), plain_text(source));
    for (const header& given : options.headers) headers.push_back({given.name, plain_text(given.source)});
    const vector<std::string> flags = flags_for(options, *tools.nvrtc);

    compile_job job{.tools = &tools,
                    .name = options.name.c_str(),
                    .path = path.c_str(),
                    .source = whole_string(placed, options.name)};
    for (const std::string& flag : flags) job.flags.push_back(whole_string(flag, "an option"));
    for (const std::string& name : names) job.name_expressions.push_back(one_line(name, "a name to instantiate"));
    for (const header& each : headers) {
        if (!job.add_header(one_line(each.name, "a header's name"), whole_string(each.source, each.name)))
            fail<argument_error>("two headers are named {}", each.name);
    }
    job.given_headers = headers.size();
    const path_list folders = users_folders(job);
    for (const auto& [name, contents] : device_source::standard_headers) {
        bool is_users = false;  // a header in memory would hide theirs
        for (const std::string& folder : folders) is_users = is_users || status_of(text("{}/{}", folder, name)).is_file;
        if (!is_users) job.add_header(name, contents);
    }
    job.find_writers = [](std::string_view ptx) { return writers_in(ptx_outline{ptx}); };
    job.hash_includes = [](const compile_job& whole, sha256& hash) {
        hash.add_field(allowances::edition);
        return include_hasher{whole, immortal<toolkit_headers>().of(*whole.tools->nvrtc), hash}.run();
    };
    return use(job);
}

/// Compiles a job of `with_job`'s. What NVRTC refuses and nvcc would take is allowed for, and it is tried again.
[[nodiscard, KILN_COLD]] inline compiled_code compile_as_nvcc_would(const compile_job& written) {
    compile_job job = written;
    const path_list folders = users_folders(job);
    const span<const char* const> given{written.header_names.data(), job.given_headers};
    header_copies copies{folders, given};
    vector<std::string> sources{copies.take(job.source)};
    for (std::size_t i = 0; i < given.size(); ++i) sources.push_back(copies.take(job.header_sources[i]));
    if (copies.are_needed) {
        job.source = sources[0].c_str();
        for (std::size_t i = 0; i < given.size(); ++i) job.header_sources[i] = sources[i + 1].c_str();
        for (const header& copy : copies.files) job.add_header(copy.name.c_str(), copy.source.c_str());
    }

    allowances allowed;
    for (const std::string& source : sources) allowed.for_conditions_in(source);
    for (const header& copy : copies.files) allowed.for_conditions_in(copy.source);
    for (;;) {
        try {
            return compile_once(allowed.applied_to(job));
        } catch (const compile_error& failure) {
            const std::string log = failure.log();
            if (!allowed.for_errors_in(log)) throw with_advice(failure, job, allowed.blames_host_code(log));
        }
    }
}

[[nodiscard, KILN_COLD]] inline shared_ptr<const compiled_code> compile_users(const compile_job& job) {
    return immortal<compile_cache>().get(compile_work{job, compile_as_nvcc_would});
}

[[nodiscard]] inline shared_ptr<const compiled_code>
compile_source(std::string_view source, const compile_options& options, const toolchain& tools,
               span<const std::string> names, std::string_view head = {}) {
    return with_job(source, options, tools, names, compile_users, head);
}

}  // namespace kiln::detail
