#pragma once

#include <kiln/platform/process_wide.hpp>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#ifdef _WIN32
#include <process.h>
extern "C" __declspec(dllimport) unsigned long __stdcall GetCurrentThreadId();
#else
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

// This process: its environment, its IDs, and whether it may still call the driver.

namespace kiln::detail {

/// The value of an environment variable, or nothing.
[[nodiscard]] inline std::string_view environment(const char* name) noexcept {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): kiln never writes the environment
    return value != nullptr ? value : "";
}

[[nodiscard]] inline long long process_id() noexcept {
#ifdef _WIN32
    return _getpid();
#else
    return getpid();
#endif
}

/// The OS's number for this thread: the same in every plugin, and not soon given to another thread.
[[nodiscard]] inline long long thread_id() noexcept {
#ifdef _WIN32
    return GetCurrentThreadId();
#else
    thread_local const long long id = syscall(SYS_gettid);  // glibc has gettid only from 2.30
    return id;
#endif
}

/// The driver cannot be used in the child of a fork, and tears itself down while the process exits. Its calls
/// block while the process is locked for a checkpoint.
enum class process_phase : std::uint8_t { running, locked, exiting, forked };

inline constexpr process_wide<std::atomic<process_phase>, "phase"> phase;

/// In the phase `locked`, the thread that locked the process.
inline constexpr process_wide<std::atomic<long long>, "locking_thread"> locking_thread;

/// Whether a driver call would wait for an unlock that this very thread has yet to make.
[[nodiscard]] inline bool is_locked_by_this_thread() noexcept {
    return *phase == process_phase::locked && *locking_thread == thread_id();
}

/// Keeps `phase` up to date. Exit handlers run newest first, so call this after the driver has registered its own.
inline void watch_process() noexcept {
    std::atexit([] {
        if (*phase != process_phase::forked) *phase = process_phase::exiting;
    });
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { *phase = process_phase::forked; });
#endif
}

}  // namespace kiln::detail
