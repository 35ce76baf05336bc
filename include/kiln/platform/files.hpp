#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/text.hpp>
#include <kiln/platform/file_number.hpp>
#include <kiln/platform/process.hpp>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#ifdef _WIN32
#include <direct.h>
#endif

// Reading, writing and listing files. Paths are plain strings, and nothing here throws but for lack of memory.
// <filesystem> would do the same work, at a cost to the build of every user file.

namespace kiln::detail {

struct file_status {
    bool is_file = false;
    bool is_folder = false;
    bool is_own = false;      ///< whether this user owns it
    bool is_private = false;  ///< and no other may write to it
    std::uint64_t bytes = 0;
    std::int64_t modified = 0;  ///< seconds since 1970
};

[[nodiscard, KILN_COLD]] inline file_status status_from(const struct stat& info) noexcept {
#ifdef _WIN32
    constexpr bool is_own = true, is_shared = false;  // there, a user's own folders are guarded by access lists
#else
    const bool is_own = info.st_uid == geteuid(), is_shared = (info.st_mode & (S_IWGRP | S_IWOTH)) != 0;
#endif
    return {.is_file = S_ISREG(info.st_mode),
            .is_folder = S_ISDIR(info.st_mode),
            .is_own = is_own,
            .is_private = is_own && !is_shared,
            .bytes = static_cast<std::uint64_t>(info.st_size),
            .modified = info.st_mtime};
}

[[nodiscard, KILN_COLD]] inline file_status status_of(const std::string& path) noexcept {
    struct stat info{};
    return stat(path.c_str(), &info) == 0 ? status_from(info) : file_status{};
}

/// Everything before the last separator.
[[nodiscard, KILN_COLD]] inline std::string folder_of(std::string_view path) {
    const std::size_t separator = path.find_last_of("/\\");
    return text("{}", separator == std::string_view::npos ? "." : path.substr(0, separator));
}

/// The absolute path with no links or dots in it. Empty if nothing is there.
[[nodiscard, KILN_COLD]] inline std::string real_path(const std::string& path) {
    char resolved[4096];
#ifdef _WIN32
    const file_status status = status_of(path);
    const bool found = (status.is_file || status.is_folder) && _fullpath(resolved, path.c_str(), sizeof resolved);
#else
    const bool found = realpath(path.c_str(), resolved) != nullptr;
#endif
    return text("{}", found ? resolved : "");
}

/// The paths of the entries of `folder` whose names begin with `prefix`, in no particular order.
[[nodiscard, KILN_COLD]] inline vector<std::string> entries_of(const std::string& folder,
                                                               std::string_view prefix = "") {
    vector<std::string> paths;
    const struct listing {
        DIR* handle;
        ~listing() {
            if (handle != nullptr) closedir(handle);
        }
    } open{opendir(folder.c_str())};
    if (open.handle == nullptr) return paths;
    while (const dirent* entry = readdir(open.handle)) {  // NOLINT(concurrency-mt-unsafe): the listing is not shared
        const std::string_view name = entry->d_name;
        if (name.starts_with(prefix) && name != "." && name != "..") paths.push_back(text("{}/{}", folder, name));
    }
    return paths;
}

/// Makes the folder and its missing parents, for this user alone. Returns whether it exists afterwards. Root makes none
/// in another user's folder, as under that user's `HOME`, since it would lock them out.
[[KILN_COLD]] inline bool make_folders(const std::string& path) {
    if (status_of(path).is_folder) return true;
    const std::string parent = folder_of(path);
    if (!parent.empty() && parent != path) make_folders(parent);
#ifdef _WIN32
    _mkdir(path.c_str());
#else
    if (geteuid() != 0 || parent.empty() || status_of(parent).is_own) mkdir(path.c_str(), 0700);
#endif
    return status_of(path).is_folder;
}

/// Reads a regular file, if `is_wanted` accepts the status of the very file that was opened. A cache hit waits for
/// this, so it makes as few system calls as it can.
template <class Test>
[[nodiscard, KILN_COLD]] std::optional<std::string> read_file_if(const std::string& path, const Test& is_wanted) {
    const file_number file = open_file(path, O_RDONLY);
    struct stat info{};
    if (!file || fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode) || !is_wanted(status_from(info)))
        return std::nullopt;
    std::string contents(static_cast<std::size_t>(info.st_size), '\0');
    for (std::size_t done = 0; done < contents.size();) {
        const auto got = ::read(file.get(), contents.data() + done, one_transfer(contents.size() - done));
        if (got <= 0) return std::nullopt;
        done += static_cast<std::size_t>(got);
    }
    return contents;
}

[[nodiscard, KILN_COLD]] inline std::optional<std::string> read_file(const std::string& path) {
    return read_file_if(path, [](const file_status& /*any*/) { return true; });
}

/// Writes a private file beside `path` and renames it into place, so that a reader sees the old file or the new one,
/// never a part.
[[KILN_COLD]] inline bool replace_file(const std::string& path, std::string_view contents) {
    static constinit std::atomic<unsigned> serial = 0;
    std::string draft;
    file_number file;
    while (!file) {  // a killed process may have had the same number, as each in a container has
        draft = text("{}.{}-{}", path, process_id(), serial++);
        file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (!file && errno != EEXIST) return false;
    }
    const bool written = file.write(contents) && file.close();
    file = {};
#ifdef _WIN32
    if (written) std::remove(path.c_str());  // rename does not replace here, so a reader may briefly see no file
#endif
    if (written && std::rename(draft.c_str(), path.c_str()) == 0) return true;
    std::remove(draft.c_str());
    return false;
}

/// Sets the file's modification time to now, if it can.
inline void touch(const std::string& path) noexcept { utime(path.c_str(), nullptr); }

/// Where this user's programs keep their caches. Empty if the environment does not say.
[[nodiscard, KILN_COLD]] inline std::string user_cache_folder() {
#ifdef _WIN32
    return text("{}", environment("LOCALAPPDATA"));
#else
    if (environment("XDG_CACHE_HOME").starts_with('/')) return text("{}", environment("XDG_CACHE_HOME"));
    return environment("HOME").empty() ? std::string{} : text("{}/.cache", environment("HOME"));
#endif
}

}  // namespace kiln::detail
