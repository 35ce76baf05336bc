#pragma once

#include <kiln/core/hash_map.hpp>
#include <kiln/core/shared_ptr.hpp>
#include <kiln/core/span.hpp>
#include <kiln/core/vector.hpp>
#include <kiln/jit/compile_cache.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/include_scan.hpp>
#include <kiln/jit/option_check.hpp>
#include <kiln/jit/standard_headers.hpp>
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

/// Calls `use` with the job for a source. The job points to strings that live only as long as this call.
template <class Result>
[[nodiscard, KILN_COLD]] Result with_job(std::string_view source, const compile_options& options,
                                         const toolchain& tools, span<const std::string> names,
                                         Result (&use)(const compile_job&)) {
    if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
    // NVRTC looks for quoted headers beside the including file, and --no-source-include would turn that off for every
    // header too. So the source is placed in a folder that cannot exist, and #line gives it back its name.
    const std::string path = text("{}{}", impossible_folder, options.name);
    std::string placed;
    vector<header> macros;
    for (const define& macro : options.defines) {
        macros.push_back({text("kiln/macro {}", macros.size()), definition_of(macro)});
        append(placed, "#include <{}>\n", macros.back().name);
    }
    append(placed, "{}{}", line_directive(options.name), source);
    const vector<std::string> flags = flags_for(options, *tools.nvrtc);

    compile_job job{.tools = &tools,
                    .name = options.name.c_str(),
                    .path = path.c_str(),
                    .source = whole_string(placed, options.name)};
    for (const std::string& flag : flags) job.flags.push_back(whole_string(flag, "an option"));
    for (const std::string& name : names) job.name_expressions.push_back(one_line(name, "a name to instantiate"));
    const auto add_header = [&](const char* name, const char* contents) {
        for (const std::string_view earlier : job.header_names) {
            if (earlier == name) return false;
        }
        job.header_names.push_back(name);
        job.header_sources.push_back(contents);
        return true;
    };
    for (const header& macro : macros) add_header(macro.name.c_str(), whole_string(macro.source, "a macro"));
    for (const header& given : options.headers) {
        if (!add_header(one_line(given.name, "a header's name"), whole_string(given.source, given.name)))
            fail<argument_error>("two headers are named {}", given.name);
    }
    for (const auto& [name, contents] : device_source::standard_headers) {
        bool is_users = false;  // a header in memory would hide theirs
        for (const std::string& folder : options.include_paths)
            is_users = is_users || status_of(text("{}/{}", folder, name)).is_file;
        if (!is_users) add_header(name, contents);
    }
    job.hash_includes = [](const compile_job& whole, sha256& hash) {
        return include_hasher{whole, immortal<toolkit_headers>().of(*whole.tools->nvrtc), hash}.run();
    };
    return use(job);
}

[[nodiscard]] inline shared_ptr<const compiled_code> compile_source(std::string_view source,
                                                                    const compile_options& options,
                                                                    const toolchain& tools,
                                                                    span<const std::string> names) {
    return with_job(source, options, tools, names, compile_cached);
}

}  // namespace kiln::detail
