#pragma once

#include <kiln/core/vector.hpp>
#include <kiln/driver/handle.hpp>
#include <kiln/platform/process.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace kiln::detail {

/// Which threads wrote to a resource, and when: what tells that an expression's operands have changed under it.
class write_history : immovable {
public:
    [[nodiscard]] std::uint64_t now() const noexcept { return writes_.load(std::memory_order_relaxed); }

    /// Under the resource's lock. Afterwards `add` needs no memory.
    void make_room() {
        if (writers_.size() == writers_.capacity()) writers_.reserve(2 * writers_.size() + 2);
    }

    /// Under the resource's lock.
    void add() {
        const long long thread = thread_id();
        writer* entry = nullptr;
        for (writer& each : writers_) {
            if (entry == nullptr || each.thread == thread || (entry->thread != thread && each.time < entry->time))
                entry = &each;
        }
        if (entry == nullptr || (entry->thread != thread && writers_.size() < most_writers))
            entry = &writers_.emplace_back();
        *entry = {thread, now() + 1};
        writes_.store(entry->time, std::memory_order_relaxed);
    }

    /// Under the resource's lock. 0 if this thread never wrote.
    [[nodiscard]] std::uint64_t last_by_this_thread() const noexcept {
        for (const writer& each : writers_) {
            if (each.thread == thread_id()) return each.time;
        }
        return 0;
    }

    /// Under the resource's lock. Forgets this thread's writes after `time`.
    void rewind_this_thread(std::uint64_t time) noexcept {
        for (writer& each : writers_) {
            if (each.thread == thread_id()) each.time = time;
        }
    }

private:
    /// Beyond this many, the thread that wrote longest ago is forgotten.
    static constexpr std::size_t most_writers = 256;

    struct writer {
        long long thread;
        std::uint64_t time;
    };

    std::atomic<std::uint64_t> writes_ = 0;
    vector<writer> writers_;
};

}  // namespace kiln::detail
