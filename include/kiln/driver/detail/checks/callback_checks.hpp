#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/checks/deferred_checks.hpp>
#include <kiln/driver/detail/context/context_state.hpp>
#include <kiln/platform/process_wide.hpp>

#include <cstddef>
#include <mutex>

// How errors found on the device reach a host callback.

namespace kiln::detail {

/// The checks behind what each stream has written to host memory since its last host callback. A callback reads through
/// raw pointers, so it counts as a read of all that.
class callback_checks {
public:
    [[nodiscard]] static callback_checks& instance() { return *process_wide<callback_checks, "callback_checks">{}; }

    [[KILN_COLD]] void add(const stream_state& stream, const deferred_checks& checks) {
        const std::lock_guard lock{mutex_};
        for (const auto& check : checks.all()) {
            check->at_end = []() noexcept { instance().forget_ended(); };
            const entry added{check, check.get(), stream.context, id_of(stream), check->times_reported()};
            if (entry* const known = find_recent(added)) {
                *known = added;
            } else {
                entries_.push_back(added);
            }
        }
    }

    /// Leaves out those whose error has been thrown since the write.
    [[nodiscard, KILN_COLD]] vector<shared_ptr<deferred_check>> take(const stream_state& stream) {
        vector<shared_ptr<deferred_check>> seen;  // which may come to be the last owner, so it outlives the lock
        vector<shared_ptr<deferred_check>> taken;
        const std::lock_guard lock{mutex_};
        const auto is_on_stream = [&](const entry& each) { return each.is_on(stream.context, id_of(stream)); };
        seen.reserve(entries_.size());
        for (const entry& each : entries_) {
            if (!is_on_stream(each)) continue;
            const auto& check = seen.push_back(each.check.lock());
            if (check != nullptr && check->times_reported() == each.times_reported) taken.push_back(check);
        }
        remove_if(is_on_stream);
        return taken;
    }

private:
    struct entry {
        weak_ptr<deferred_check> check;
        const deferred_check* address;
        const context_state* context;
        stream_id stream;
        unsigned times_reported;

        [[nodiscard]] bool is_on(const context_state* in, const stream_id& on) const noexcept {
            return context == in && stream.covers(on);
        }
    };

    [[KILN_COLD]] void forget_ended() noexcept {
        const std::lock_guard lock{mutex_};
        remove_if([](const entry& each) { return each.check.expired(); });
    }

    /// A loop writes with the same few checks again and again.
    [[nodiscard]] entry* find_recent(const entry& like) noexcept {
        for (std::size_t i = entries_.size(), left = 64; i > 0 && left > 0; --i, --left) {
            entry& each = entries_[i - 1];
            if (each.address == like.address && each.is_on(like.context, like.stream)) return &each;
        }
        return nullptr;
    }

    template <class Test>
    void remove_if(const Test& is_unwanted) noexcept {
        std::size_t kept = 0;
        for (const entry& each : entries_) {
            if (!is_unwanted(each)) entries_[kept++] = each;
        }
        while (entries_.size() > kept) entries_.pop_back();
    }

    std::mutex mutex_;
    vector<entry> entries_;
};

}  // namespace kiln::detail
