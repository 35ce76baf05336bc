#pragma once

#include "system/stress/driver_watch.hpp"

#include <thread>

// NOLINTBEGIN(readability-identifier-naming): ThreadSanitizer's own, and null in a program without it
extern "C" {
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char*, int);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char*, int);
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char*, int);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char*, int);
[[gnu::weak]] void AnnotateHappensBefore(const char*, int, const void*);
[[gnu::weak]] void AnnotateHappensAfter(const char*, int, const void*);
}
// NOLINTEND(readability-identifier-naming)

namespace test {

/// Makes the most of threads on the simulator. Its one lock orders every two driver calls, so ThreadSanitizer would
/// find nearly all of kiln ordered too. This hides all that happens inside a call, but for the order that a real driver
/// promises around host functions. It also switches threads at the calls, which kiln makes in the middle of its
/// updates.
class interleaving final : public driver_watch {
public:
    interleaving() { watch_with(this); }
    ~interleaving() { watch_with(nullptr); }

    CUresult before_call(std::string_view name) noexcept override {
        thread_local unsigned calls = 0;
        if (++calls % 3 == 0) std::this_thread::yield();
        if (name == "cuLaunchHostFunc") mark(AnnotateHappensBefore, &queued_);
        hide();
        return CUDA_SUCCESS;
    }
    CUresult after_call(std::string_view name, CUresult code) noexcept override {
        show();
        if (code == CUDA_SUCCESS && (name.ends_with("Synchronize") || name.ends_with("Query")))
            mark(AnnotateHappensAfter, &finished_);
        return code;
    }
    void before_host_function() noexcept override {
        show();
        mark(AnnotateHappensAfter, &queued_);
    }
    void after_host_function() noexcept override {
        mark(AnnotateHappensBefore, &finished_);
        hide();
    }

private:
    static void mark(void (*annotate)(const char*, int, const void*), const char* token) noexcept {
        if (annotate != nullptr) annotate("", 0, token);
    }
    static void mark(void (*annotate)(const char*, int)) noexcept {
        if (annotate != nullptr) annotate("", 0);
    }
    static void hide() noexcept {
        mark(AnnotateIgnoreSyncBegin);
        mark(AnnotateIgnoreWritesBegin);  // and reads
    }
    static void show() noexcept {
        mark(AnnotateIgnoreWritesEnd);
        mark(AnnotateIgnoreSyncEnd);
    }

    char queued_ = 0;
    char finished_ = 0;
};

}  // namespace test
