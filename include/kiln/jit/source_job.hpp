#pragma once

#include <kiln/jit/compile_cache.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/include_scan.hpp>
#include <kiln/jit/option_check.hpp>
#include <kiln/jit/standard_headers.hpp>
#include <kiln/platform/components.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

// Turns a user's source and options into a job for the compiler.

namespace kiln::detail {

/// The header folders that go with each NVRTC, looked for once.
class toolkit_headers {
public:
    [[nodiscard, gnu::cold]] const path_list& of(const nvrtc_library& nvrtc) {
        const std::lock_guard lock{mutex_};
        if (!folders_.contains(&nvrtc)) folders_.emplace(&nvrtc, header_folders(nvrtc.file, nvrtc.version / 1000));
        return folders_.at(&nvrtc);
    }

private:
    std::mutex mutex_;
    std::map<const nvrtc_library*, path_list> folders_;
};

[[nodiscard, gnu::cold]] inline std::vector<std::string> flags_for(const compile_options& options,
                                                                   const nvrtc_library& nvrtc) {
    std::vector<std::string> flags;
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
    for (const path_list* folders : {&options.include_paths, &immortal<toolkit_headers>().of(nvrtc)}) {
        for (const std::string& folder : *folders) flags.push_back(include_flag(folder));
    }
    return flags;
}

/// Calls `use` with the job for a source. The job points to strings that live only as long as this call.
template <class Result>
[[nodiscard, gnu::cold]] Result with_job(std::string_view source, const compile_options& options,
                                         const toolchain& tools, const std::vector<std::string>& names,
                                         Result (&use)(const compile_job&)) {
    if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
    // NVRTC looks for quoted headers beside the including file, and --no-source-include would turn that off for every
    // header too. So the source is placed in a folder that cannot exist, and #line gives it back its name.
    const std::string path = text("{}{}", nowhere, options.name);
    std::string placed;
    std::vector<header> macros;
    for (const define& macro : options.defines) {
        macros.push_back({text("kiln/macro {}", macros.size()), definition_of(macro)});
        append(placed, "#include <{}>\n", macros.back().name);
    }
    append(placed, "{}{}", line_directive(options.name), source);
    const std::vector<std::string> flags = flags_for(options, *tools.nvrtc);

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

[[nodiscard]] inline std::shared_ptr<const compiled_code> compile_source(std::string_view source,
                                                                         const compile_options& options,
                                                                         const toolchain& tools,
                                                                         const std::vector<std::string>& names) {
    return with_job(source, options, tools, names, compile_cached);
}

}  // namespace kiln::detail
