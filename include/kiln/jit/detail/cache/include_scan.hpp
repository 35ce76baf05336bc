#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/sha256.hpp>
#include <kiln/jit/detail/compile_job.hpp>
#include <kiln/jit/detail/option_check.hpp>
#include <kiln/jit/detail/source_text.hpp>
#include <kiln/platform/components.hpp>
#include <kiln/platform/files.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Finds the headers that a source can reach without running the preprocessor, which costs as much as compiling.
// It errs on the side of finding too many: it ignores #if and comments, and takes every file that a name could mean.

namespace kiln::detail {

struct include_list {
    vector<std::string> names;
    bool is_unpredictable = false;  ///< a header is named by a macro, or the result depends on the clock
};

[[nodiscard, KILN_COLD]] inline include_list scan_includes(std::string_view original) {
    const std::string spliced = without(without(plain_text(original), "\\\r\n"), "\\\n");
    const std::string_view source = spliced;
    include_list found;
    found.is_unpredictable = source.find("__DATE__") != std::string::npos || source.find("__TIME") != std::string::npos;

    constexpr std::string_view keyword = "include";
    for (std::size_t at = source.find(keyword); at != std::string::npos; at = source.find(keyword, at + 1)) {
        std::string_view before = source.substr(0, at);
        before = before.substr(0, before.find_last_not_of(" \t\f\v") + 1);
        if (!before.ends_with('#') && !before.ends_with("*/") && !before.ends_with("%:") && !before.ends_with("__has_"))
            continue;

        std::string_view rest = source.substr(at + keyword.size());
        if (rest.starts_with("_next")) rest.remove_prefix(5);
        rest = rest.substr(0, rest.find('\n'));
        const std::size_t open = rest.find_first_not_of(" \t\r(");
        if (open == std::string::npos || rest[open] == ')') continue;  // as in `defined(__has_include)`
        const bool is_literal = rest[open] == '<' || rest[open] == '"';
        const std::size_t close = is_literal ? rest.find(rest[open] == '<' ? '>' : '"', open + 1) : std::string::npos;
        if (close == std::string::npos) {
            found.is_unpredictable = true;
        } else {
            found.names.emplace_back(rest.substr(open + 1, close - open - 1));
        }
    }
    return found;
}

/// The values of an NVRTC option in any of its spellings: `-Ia`, `-I=a`, `-I a`, `--include-path=a`.
[[nodiscard, KILN_COLD]] inline path_list option_values(const compile_job::strings& flags, std::string_view brief,
                                                        std::string_view full) {
    path_list values;
    for (std::size_t i = 0; i < flags.size(); ++i) {
        std::string_view flag = flags[i];
        const std::string_view option = flag.starts_with(full) ? full : brief;
        if (!flag.starts_with(option)) continue;
        flag.remove_prefix(option.size());
        flag = without_outer_spaces(flag);
        if (flag.starts_with('=')) flag = without_outer_spaces(flag.substr(1));
        values.emplace_back(flag.empty() && i + 1 < flags.size() ? flags[i + 1] : flag);
    }
    return values;
}

[[nodiscard, KILN_COLD]] inline bool is_full_path(std::string_view name) noexcept {
    return name.starts_with('/') || name.find(':') != std::string_view::npos;
}

/// A linked file's own quoted includes are looked for beside the link, so only its folder is resolved.
[[nodiscard, KILN_COLD]] inline std::string through_real_folder(const std::string& path) {
    return text("{}/{}", real_path(folder_of(path)), path.substr(path.find_last_of("/\\") + 1));
}

/// Hashes the name and contents of every file that a job can include.
class include_hasher {
public:
    include_hasher(const compile_job& job, const path_list& toolkit, sha256& hash)
        : job_{job}, toolkit_{toolkit}, hash_{hash}, folders_{option_values(job.flags, "-I", "--include-path")} {}

    /// Returns false if the files cannot be known.
    [[nodiscard, KILN_COLD]] bool run() {
        for (const std::string& name : option_values(job_.flags, "-include", "--pre-include")) follow(name, ".");
        for (const std::string_view flag : job_.flags) is_known_ = is_known_ && !scan_includes(flag).is_unpredictable;
        read(job_.source, {});
        while (!waiting_.empty()) {
            const std::string path = std::move(waiting_.back());
            waiting_.pop_back();
            const std::optional<std::string> contents = read_file(path);
            hash_.add_field(path);
            hash_.add_field(contents.value_or("unreadable"));
            if (contents) read(*contents, path);
        }
        return is_known_;
    }

private:
    [[KILN_COLD]] void read(std::string_view contents, const std::string& path) {
        const include_list found = scan_includes(contents);
        // Thrust names some of its own headers through macros. Those change only when the whole toolkit does.
        bool is_toolkit = false;
        for (const std::string& folder : toolkit_) is_toolkit = is_toolkit || path.starts_with(folder + '/');
        is_known_ = is_known_ && (is_toolkit || !found.is_unpredictable);
        for (const std::string& name : found.names) follow(name, path.empty() ? path : folder_of(path));
    }

    [[KILN_COLD]] void follow(const std::string& name, const std::string& beside) {
        if (!beside.empty()) visit(text("{}/{}", beside, name));
        if (std::exchange(seen_names_[name], true)) return;
        if (is_full_path(name)) visit(name);
        for (const std::string& folder : folders_) visit(text("{}/{}", folder, name));
        // Comparing file names alone covers every spelling of a path that NVRTC may accept.
        const auto file_name = [](std::string_view path) { return path.substr(path.find_last_of('/') + 1); };
        for (std::size_t i = 0; i < job_.header_names.size(); ++i) {
            if (file_name(job_.header_names[i]) == file_name(name)) read(job_.header_sources[i], job_.header_names[i]);
        }
    }

    [[KILN_COLD]] void visit(const std::string& path) {
        if (!status_of(path).is_file) return;
        const std::string real = through_real_folder(path);
        hash_.add_field(path);
        hash_.add_field(real);
        if (!std::exchange(seen_files_[real], true)) waiting_.push_back(real);
    }

    const compile_job& job_;
    const path_list& toolkit_;
    sha256& hash_;
    path_list folders_;
    path_list waiting_;
    hash_map<std::string, bool> seen_names_;
    hash_map<std::string, bool> seen_files_;
    bool is_known_ = true;
};

}  // namespace kiln::detail
