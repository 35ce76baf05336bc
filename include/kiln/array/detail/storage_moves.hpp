#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/ordering/recorder.hpp>
#include <kiln/driver/detail/storage/allocation.hpp>

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

// Moving storage from one array to another happens on the host, where a graph's launch cannot repeat it.

namespace kiln::detail {

/// Where an array keeps its view, or null once the array is gone.
using array_address = shared_ptr<std::atomic<any_view*>>;

/// The arrays whose storage changed during a capture. It refuses the changes that matter, and can take them all back.
class storage_moves final : public capture_part {
public:
    /// The array is about to give up `old`.
    [[KILN_COLD]] void add(const recorder& capture, const array_address& array, array_identity& identity,
                           const any_view& old) {
        const auto is_older_than = [&](std::size_t level) { return capture.is_older(old.memory.get(), level); };
        // A body may run never or often, and yet the array would have changed exactly once.
        if (capture.depth() > 0 && is_older_than(capture.depth()) && old.layout.size() != 0 && !refused_) {
            refused_ = true;
            refused_shape_ = old.layout.shape;
        }
        changes_.push_back({array, &identity, is_older_than(0) ? old : empty_view(old.type)});
    }

    [[KILN_COLD]] void end_level(recorder& capture) override {
        if (refused_) refuse(refused_shape_, "loop or branch");
        if (capture.depth() > 0) return check_survivors(capture);
        for (const change& each : changes_) {
            if (capture.has_used(each.old.memory.get()) && each.old.layout.size() != 0)
                refuse(each.old.layout.shape, "capture that uses it");
        }
    }

    void commit() noexcept override {
        changes_.clear();
        refused_ = false;
    }

    [[KILN_COLD]] void undo() noexcept override {
        for (change& each : changes_) {
            const any_view* const now = *each.array;
            each.stays = now == nullptr || has_no_other_home(now->memory.get());
        }
        for (; !changes_.empty(); changes_.pop_back()) {
            const change& latest = changes_.back();
            if (latest.stays) continue;
            any_view& place = *latest.array->load();
            place = latest.old;
            latest.identity->restore(&place, place.memory.get());
        }
        commit();
    }

private:
    struct change {
        array_address array;
        array_identity* identity;  ///< valid while the array lives
        any_view old;              ///< empty for storage that the capture allocated, which holds nothing yet
        bool stays = false;
    };

    [[noreturn, KILN_COLD]] static void refuse(const shape& extents, const char* where) {
        fail<argument_error>("an older array of shape {} was moved, swapped or given new storage in a {}, and a launch "
                             "could not repeat that. Write to it in place instead, with a.assign(value)",
                             to_string(extents), where);
    }

    /// At the end of a body, no array may be left with storage that was made in it.
    [[KILN_COLD]] void check_survivors(const recorder& capture) const {
        for (const change& each : changes_) {
            const any_view* const now = *each.array;
            if (now == nullptr || now->layout.size() == 0 || capture.is_older(now->memory.get(), capture.depth()))
                continue;
            fail<argument_error>(
                "an array got storage of shape {} in a captured loop or branch that it outlives, and "
                "would hold nothing if that never ran. Make it, with its shape, before, and write to it "
                "with a.assign(value)",
                to_string(now->layout.shape));
        }
    }

    /// Whether the array that held `storage` before the capture is gone, as when a vector of arrays has grown.
    [[nodiscard]] bool has_no_other_home(const allocation* storage) const noexcept {
        for (const change& each : changes_) {
            if (storage != nullptr && each.old.memory.get() == storage) return *each.array == nullptr;
        }
        return false;
    }

    vector<change> changes_;
    bool refused_ = false;
    shape refused_shape_;
};

/// An array's means of changing its storage, which a capture hears of, and so does whatever keeps the array for later.
/// `place` is always the array's view.
class move_witness : immovable {
public:
    /// The array is being constructed.
    [[KILN_UNHURRIED]] explicit move_witness(any_view& place) noexcept {
        if (place.memory == nullptr) return;
        place.memory->holder.store(&place, std::memory_order_relaxed);
        place.memory->is_replaced.store(false, std::memory_order_relaxed);
        if (recorder::current() != nullptr) tell(place, empty_view(place.type));
    }
    ~move_witness() {
        if (address_ != nullptr) *address_ = nullptr;
    }

    /// The array takes the storage of another, and leaves that empty.
    [[KILN_UNHURRIED]] KILN_BOUNDARY void move(any_view& place, any_view& from, move_witness& source) noexcept {
        if (place.memory != from.memory) {  // else as after `tie` has written in place
            source.tell(from, from);
            tell(place, place);
            identity_.take(&place, place.memory.get(), from.memory.get(), source.identity_);
        } else if (place.memory != nullptr) {
            place.memory->holder.store(&place, std::memory_order_relaxed);
        }
        place = std::exchange(from, empty_view(from.type));
    }

    void swap(any_view& place, any_view& theirs, move_witness& other) noexcept {
        tell(place, place);
        other.tell(theirs, theirs);
        identity_.swap(&place, place.memory.get(), theirs.memory.get(), other.identity_, &theirs);
        std::swap(place, theirs);
    }

private:
    /// The array has given up `old`, or is about to.
    KILN_BOUNDARY void tell(any_view& place, const any_view& old) noexcept {
        if (recorder* const capture = recorder::current()) tell(*capture, place, old);
    }

    [[KILN_COLD, gnu::noinline]] void tell(recorder& capture, any_view& place, const any_view& old) noexcept try {
        if (address_ == nullptr) address_ = make_counted<std::atomic<any_view*>>(&place);
        capture.part<storage_moves>(&capture).add(capture, address_, identity_, old);
        if (place.memory != nullptr) capture.note_array(*place.memory);
    } catch (const std::bad_alloc&) {
        capture.run_out_of_memory();
    }

    array_address address_;
    array_identity identity_;
};

}  // namespace kiln::detail
