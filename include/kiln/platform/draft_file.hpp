#pragma once

#include <kiln/core/errors.hpp>
#include <kiln/core/span.hpp>
#include <kiln/platform/process.hpp>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

// For the opt-in headers only, since it brings in <filesystem>.

namespace kiln::detail {

/// Throws a `file_error` with the reason that `errno` gives.
[[noreturn, KILN_COLD]] inline void fail_with_errno() { throw file_error{std::generic_category().message(errno)}; }

/// The next contents of a file, written beside it. `commit` renames them into place, and without that they are removed.
/// Failures are `file_error`s that give only the cause.
class draft_file {
public:
    /// If `path` is a symbolic link, the link stays and the file that it names is replaced.
    explicit draft_file(const std::filesystem::path& path) : target_{behind_links(path)} {
        std::error_code ignored;
        const std::filesystem::file_status old = std::filesystem::status(target_, ignored);
        if (exists(old)) {
            if (!is_regular_file(old)) fail<file_error>("it is not a regular file");
            if (!is_writable(target_)) fail_with_errno();
        }
        static constinit std::atomic<unsigned> serial = 0;
        while (file_ == nullptr) {
            draft_ = target_.parent_path() / text(".kiln-draft-{}-{}", process_id(), serial++);
            file_.reset(std::fopen(draft_.string().c_str(), "wbx"));
            if (file_ == nullptr && errno != EEXIST) fail_with_errno();
        }
        if (exists(old)) std::filesystem::permissions(draft_, old.permissions(), ignored);
    }

    draft_file(const draft_file&) = delete;
    draft_file& operator=(const draft_file&) = delete;

    ~draft_file() {
        file_.reset();
        std::error_code ignored;
        if (!draft_.empty()) std::filesystem::remove(draft_, ignored);
    }

    void write(span<const char> bytes) {
        if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail_with_errno();
    }

    /// The contents reach the disk before the name does, so a crash too leaves either the old file or the new one.
    void commit() {
        if (std::fflush(file_.get()) != 0 || !reaches_disk(file_.get()) || std::fclose(file_.release()) != 0)
            fail_with_errno();
        std::error_code problem;
        std::filesystem::rename(draft_, target_, problem);
        if (problem) throw file_error{problem.message()};
        draft_.clear();
    }

private:
    struct closer {
        void operator()(std::FILE* file) const noexcept { std::fclose(file); }
    };

    /// Unlike `canonical`, also follows a link to a file that does not exist yet.
    [[nodiscard]] static std::filesystem::path behind_links(std::filesystem::path path) {
        constexpr int most_links = 40;
        for (int followed = 0; followed < most_links; ++followed) {
            std::error_code not_a_link;
            const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
            if (not_a_link) return path;
            path = path.parent_path() / next;
        }
        fail<file_error>("its symbolic links form a loop");
    }

#ifdef _WIN32
    static bool is_writable(const std::filesystem::path& path) noexcept { return _waccess(path.c_str(), 2) == 0; }
    static bool reaches_disk(std::FILE* file) noexcept { return _commit(_fileno(file)) == 0; }
#else
    static bool is_writable(const std::filesystem::path& path) noexcept { return ::access(path.c_str(), W_OK) == 0; }
    /// A file system that has no way to synchronise says EINVAL.
    static bool reaches_disk(std::FILE* file) noexcept { return fsync(fileno(file)) == 0 || errno == EINVAL; }
#endif

    std::filesystem::path target_;
    std::filesystem::path draft_;
    std::unique_ptr<std::FILE, closer> file_;
};

}  // namespace kiln::detail
