#pragma once

#include <kiln/core/detail/containers/recycled.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/footprint.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

// NumPy reads an operand where the expression is written, and kiln reads it later. In between, the read is watched, and
// the first write to any of its bytes makes it stale. Watching the reads, rather than logging the writes, is exact
// however long a program runs.

namespace kiln::detail {

class read_watch;
using watch_ptr = shared_ptr<const read_watch>;

/// The watches on one resource that are not stale yet. It must outlive them.
class watch_list {
public:
    [[nodiscard]] bool empty() const noexcept { return first_.load(std::memory_order_relaxed) == nullptr; }

    /// Makes stale each watch on any of these bytes.
    void note_write(const footprint& written) noexcept;

private:
    friend class read_watch;

    std::mutex mutex_;
    std::atomic<read_watch*> first_ = nullptr;
};

class read_watch final : public recycled<read_watch> {
public:
    /// What stands for the values.
    enum class reader : bool { expression, element };

    read_watch(watch_list& list, const footprint& part, std::uint64_t now, reader kind) noexcept
        : read{part}, epoch{now}, read_by{kind}, list_{list} {
        const std::lock_guard lock{list_.mutex_};
        next_ = list_.first_.load(std::memory_order_relaxed);
        if (next_ != nullptr) next_->previous_ = this;
        list_.first_.store(this, std::memory_order_relaxed);
    }

    read_watch(const read_watch&) = delete;
    read_watch& operator=(const read_watch&) = delete;

    ~read_watch() {
        if (is_stale()) return;
        const std::lock_guard lock{list_.mutex_};
        if (!is_stale()) unlink();
    }

    [[nodiscard]] bool is_stale() const noexcept { return is_stale_.load(std::memory_order_acquire); }

    /// The write that made it stale.
    [[nodiscard]] footprint cause() const noexcept { return *cause_; }

    /// A watch of the same age on a part of what `whole` reads.
    [[nodiscard]] friend watch_ptr narrowed(const watch_ptr& whole, const footprint& part) {
        const watch_ptr made = make_counted<read_watch>(whole->list_, part, whole->epoch, whole->read_by);
        return whole->is_stale() ? whole : made;
    }

    const kept_footprint read;
    const std::uint64_t epoch;  ///< the `capture_epoch` when it began
    const reader read_by;

private:
    friend class watch_list;

    void unlink() noexcept {
        if (next_ != nullptr) next_->previous_ = previous_;
        if (previous_ != nullptr) {
            previous_->next_ = next_;
        } else {
            list_.first_.store(next_, std::memory_order_relaxed);
        }
    }

    watch_list& list_;
    read_watch* previous_ = nullptr;
    read_watch* next_;
    std::atomic<bool> is_stale_ = false;
    std::optional<kept_footprint> cause_;
};

inline void watch_list::note_write(const footprint& written) noexcept {
    if (empty()) return;
    const std::lock_guard lock{mutex_};
    for (read_watch* next = first_.load(std::memory_order_relaxed); next != nullptr;) {
        read_watch& each = *std::exchange(next, next->next_);
        if (!may_overlap(each.read, written)) continue;
        each.unlink();
        each.cause_.emplace(written);
        each.is_stale_.store(true, std::memory_order_release);  // after which its owner may destroy it
    }
}

/// Whether either of two watches on the same elements can stand for the other. Both may be null.
[[nodiscard]] inline bool are_interchangeable(const watch_ptr& a, const watch_ptr& b) noexcept {
    return a == b || (a != nullptr && b != nullptr && a->epoch == b->epoch && a->is_stale() == b->is_stale());
}

}  // namespace kiln::detail
