#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/codegen/program.hpp>
#include <kiln/codegen/spelling.hpp>
#include <kiln/driver/detail/ordering/recorder.hpp>
#include <kiln/driver/detail/ordering/timed_read.hpp>
#include <kiln/driver/detail/storage/array_binding.hpp>
#include <kiln/driver/detail/storage/exposed_memory.hpp>

#include <cstddef>
#include <string>
#include <utility>

// The leaves of a graph watch what they read, and are checked when it is evaluated.

namespace kiln::detail {

/// Null if `place` has no memory.
[[nodiscard]] inline watch_ptr watch_on(const any_view& place, read_watch::reader by) {
    if (place.memory == nullptr) return nullptr;
    return make_counted<read_watch>(place.memory->readers, footprint_of(place), capture_epoch.now(), by);
}

/// A leaf that reads `place` as it is now. That may be an array's own view.
[[nodiscard]] inline node_ptr current_values(const any_view& place, bool is_array = false) {
    return load_node(place, watch_on(place, read_watch::reader::expression), is_array ? &place : nullptr);
}

inline constexpr const char* renewing_live = "write the expression again";

/// Has a leaf read whatever its operand holds when it is evaluated.
[[KILN_COLD]] inline void make_live(node& leaf) {
    leaf.watch = nullptr;
    const any_view* const array = std::exchange(leaf.array, nullptr);
    allocation* const storage = leaf.place.memory.get();
    if (array == nullptr || storage == nullptr) return;
    if (storage->is_replaced) refuse_other_storage("this expression", renewing_live);
    if (storage->holder != array) {  // nothing followed the array, so a move looks like the first step of a swap
        fail<argument_error>("an array of this expression has been moved or swapped, and may have other storage by "
                             "now. Call live(e) before the move, write to the array with a.assign(value), or {}",
                             renewing_live);
    }
    leaf.tracker = storage->track();
}

/// Throws `argument_error` for a live leaf whose array has other storage by now.
inline void check_storage(const node& leaf) {
    if (leaf.tracker != nullptr)
        array_binding{leaf.tracker, leaf.place.memory.get()}.require("this live expression", renewing_live);
}

/// `lend`, of the elements of `place`.
inline void lend(const any_view& place, bool can_write) {
    if (place.memory != nullptr) lend(*place.memory, footprint_of(place), can_write);
}

/// Whether a read may be stale, now or by the time that a graph repeats it.
[[nodiscard]] inline bool needs_check(const watch_ptr& watch) noexcept {
    return watch != nullptr && (watch->is_stale() || (diverted != nullptr && watch->epoch != capture_epoch.now()));
}

/// `root` is an expression that holds `leaf`.
[[KILN_COLD, gnu::noinline]] inline void check_read(const node& leaf, const node& root) {
    vector<const allocation*> named{leaf.place.memory.get()};
    const auto name_leaf = [&](const node& each) {
        std::size_t n = 0;
        while (n < named.size() && named[n] != each.place.memory.get()) ++n;
        if (n == named.size()) named.push_back(each.place.memory.get());
        const bool is_view = each.tag == node::form::load && each.place.layout.size() != 0;
        return text("{}{}", std::string_view{"abcdefghijklmnopqrstuvwxyz"}.substr(n % 26, 1),
                    is_view ? indices_text(footprint_of(each.place), *each.place.memory, each.type()) : text("(...)"));
    };
    const timed_read read{leaf.place.memory, leaf.watch, leaf.type(), spelled(root, name_leaf)};
    read.check();
    if (recorder* const capture = recorder::current()) capture->expect_unchanged(read);
}

/// Throws `argument_error` if what a leaf reads has changed since it was made. A capture goes on watching it.
inline void check_unchanged(const node& leaf) {
    check_storage(leaf);
    if (needs_check(leaf.watch)) check_read(leaf, leaf);
}

/// The same for each leaf of a program.
inline void check_unchanged(const program& code) {
    for (const program::visit& each : code.visited) {
        check_storage(*each.at);
        if (!needs_check(each.at->watch)) continue;
        // Nodes are listed after their inputs, so one pass climbs from the leaf to a result.
        const program::visit* root = &each;
        for (const program::visit* later = root; later != code.visited.end(); ++later) {
            for (const node_ptr& input : later->at->inputs) root = input.get() == root->at ? later : root;
        }
        check_read(*each.at, *root->at);
    }
}

}  // namespace kiln::detail
