#pragma once

#include <kiln/core/text.hpp>
#include <kiln/core/vector.hpp>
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

// Paths are plain strings, and nothing here throws but for lack of memory. <filesystem> would do the same work,
// at a cost to the build of every user file.

namespace kiln::detail {

struct file_status {
    bool is_file = false;
    bool is_folder = false;
    std::uint64_t bytes = 0;
    std::int64_t modified = 0;  ///< seconds since 1970
};

[[nodiscard, KILN_COLD]] inline file_status status_of(const std::string& path) noexcept {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) return {};
    return {S_ISREG(info.st_mode), S_ISDIR(info.st_mode), static_cast<std::uint64_t>(info.st_size), info.st_mtime};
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

/// Makes the folder and its missing parents, for this user alone. Returns whether it exists afterwards.
[[KILN_COLD]] inline bool make_folders(const std::string& path) {
    if (status_of(path).is_folder) return true;
    const std::string parent = folder_of(path);
    if (!parent.empty() && parent != path) make_folders(parent);
#ifdef _WIN32
    _mkdir(path.c_str());
#else
    mkdir(path.c_str(), 0700);
#endif
    return status_of(path).is_folder;
}

/// Nothing unless it is a regular file. A cache hit waits for this, so it makes as few system calls as it can.
[[nodiscard, KILN_COLD]] inline std::optional<std::string> read_file(const std::string& path) {
#ifdef _WIN32
    constexpr int mode = O_RDONLY | O_BINARY | O_NOINHERIT;
#else
    constexpr int mode = O_RDONLY | O_CLOEXEC | O_NONBLOCK;  // a pipe would wait for a writer
#endif
    const struct open_file {
        int number;
        ~open_file() {
            if (number >= 0) ::close(number);
        }
    } file{::open(path.c_str(), mode)};
    struct stat info{};
    if (file.number < 0 || fstat(file.number, &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
    std::string contents(static_cast<std::size_t>(info.st_size), '\0');
    for (std::size_t done = 0; done < contents.size();) {
        constexpr unsigned most = 1U << 30;
        const std::size_t rest = contents.size() - done;
        const auto got = ::read(file.number, contents.data() + done, rest < most ? static_cast<unsigned>(rest) : most);
        if (got <= 0) return std::nullopt;
        done += static_cast<std::size_t>(got);
    }
    return contents;
}

/// Writes beside `path` and renames into place, so that a reader sees the old file or the new one, never a part.
[[KILN_COLD]] inline bool replace_file(const std::string& path, std::string_view contents) {
    static constinit std::atomic<unsigned> serial = 0;
    std::string draft;
    std::FILE* file = nullptr;
    while (file == nullptr) {  // a killed process may have had the same number, as each in a container has
        draft = text("{}.{}-{}", path, process_id(), serial++);
        file = std::fopen(draft.c_str(), "wbx");
        if (file == nullptr && errno != EEXIST) return false;
    }
    bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
    written = std::fclose(file) == 0 && written;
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
