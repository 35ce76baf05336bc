#pragma once

#include <kiln/core/hash_map.hpp>
#include <kiln/core/shared_ptr.hpp>
#include <kiln/core/span.hpp>
#include <kiln/core/vector.hpp>
#include <kiln/driver/allocation.hpp>
#include <kiln/driver/deferred_checks.hpp>
#include <kiln/driver/pinned_memory.hpp>
#include <kiln/driver/report_pool.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

// Deferred checks across a graph's launch. Its kernels report to device memory, which each launch clears and then
// copies to the host, so that one launch's error is not blamed on the results of another.

namespace kiln::detail {

/// A set of small numbers.
class number_set {
public:
    [[KILN_COLD]] void add(std::size_t number) {
        if (words_.size() <= number / 64) words_.resize(number / 64 + 1);
        words_[number / 64] |= std::uint64_t{1} << number % 64;
    }

    [[KILN_COLD]] void add_all(const number_set& others) {
        if (words_.size() < others.words_.size()) words_.resize(others.words_.size());
        for (std::size_t i = 0; i < others.words_.size(); ++i) words_[i] |= others.words_[i];
    }

    [[nodiscard]] bool empty() const noexcept { return words_.empty(); }

    [[nodiscard]] bool has(std::size_t number) const noexcept {
        return number / 64 < words_.size() && (words_[number / 64] >> number % 64 & 1) != 0;
    }

    template <class Visit>
    void for_each(const Visit& visit) const {
        for (std::size_t i = 0; i < words_.size(); ++i) {
            for (std::uint64_t left = words_[i]; left != 0; left &= left - 1)
                visit(64 * i + static_cast<std::size_t>(std::countr_zero(left)));
        }
    }

private:
    vector<std::uint64_t> words_;
};

/// Some of the reports of one launch.
class replay_check final : public deferred_check {
public:
    replay_check(const pinned_memory& reports, number_set which) noexcept
        : reports_{reports}, which_{std::move(which)} {}

    [[nodiscard, KILN_COLD]] verdict outcome(bool wait) override {
        if (!state_of(reports_)->uses.has_ended(wait)) return verdict::pending;
        return first_failure() != nullptr ? verdict::failed : verdict::passed;
    }

    [[noreturn]] void raise() const override { first_failure()->raise(); }

private:
    [[nodiscard]] const index_report* first_failure() const noexcept {
        const auto* const all = static_cast<const index_report*>(reports_.data());
        const index_report* found = nullptr;
        which_.for_each([&](std::size_t i) { found = found == nullptr && all[i].failed != 0 ? all + i : found; });
        return found;
    }

    pinned_memory reports_;
    number_set which_;
};

/// Follows, as a graph is recorded, which checks each of its results depends on, and marks them so at each launch.
template <class Deferred>
class replay_checks {
public:
    /// For the next operation.
    [[nodiscard, KILN_COLD]] std::uint64_t new_report(const context_ptr& context) {
        if (next_report_ % page_size == 0) {
            next_report_ = pages_.size() * page_size;
            pages_.push_back(allocate_now(context, page_bytes));
        }
        const std::size_t report = next_report_++;
        pending_.add(report);
        return pages_[report / page_size]->address + report % page_size * sizeof(index_report);
    }

    /// Does for a launch of `child` what `follow` does for an operation, result by result.
    [[KILN_COLD]] void follow_child(const replay_checks& child) {
        vector<origins> after(child.flows_.size());
        for (std::size_t i = 0; i < after.size(); ++i) {
            const origins& inside = child.flows_[i].from;
            inside.inputs.for_each(
                [&](std::size_t input) { after[i].add(flow_of(*child.flows_[input].resource).from); });
            inside.reports.for_each([&](std::size_t report) { after[i].reports.add(adopted(child, report)); });
        }
        for (std::size_t i = 0; i < after.size(); ++i) {
            if (child.flows_[i].is_hidden) hide(*child.flows_[i].resource);
            if (child.flows_[i].is_result) set(*child.flows_[i].resource, after[i]);
        }
    }

    /// The next operation is a conditional that has `child` in a body.
    [[KILN_COLD]] void expect_child(const replay_checks& child) {
        for (const flow& each : child.flows_) {
            each.from.reports.for_each([&](std::size_t report) { pending_.add(adopted(child, report)); });
            if (each.is_hidden) hide(*each.resource);
        }
    }

    /// Its contents depend on nothing from here on.
    [[KILN_COLD]] void forget(tracked_resource& resource) { flow_of(resource).from = {}; }

    /// Does for a recorded operation what `checks_behind` does for a queued one.
    [[KILN_COLD]] void follow(span<const access> accesses) {
        origins all{.reports = std::exchange(pending_, {})};
        for (const access& each : accesses) {
            if (!each.replaces) all.add(flow_of(*each.resource).from);
        }
        for (const access& each : accesses) {
            if (each.writes) set(*each.resource, all);
        }
    }

    /// For what only the graph can reach.
    [[KILN_COLD]] void hide(tracked_resource& resource) {
        flow& known = flow_of(resource);
        known.is_hidden = true;
        known.is_result = false;
    }

    [[nodiscard]] span<const allocation_ptr> pages() const noexcept { return pages_; }

    /// Where a launch's reports can go: no result refers to it.
    [[nodiscard, KILN_COLD]] const pinned_memory& spare_copy(const context_ptr& context) {
        for (const pinned_memory& each : copies_) {
            if (is_sole_owner(state_of(each))) return each;
        }
        return copies_.emplace_back(kiln::context{context}, pages_.size() * page_bytes);
    }

    void clear_reports(CUstream stream) const {
        for (const allocation_ptr& page : pages_) api::cuMemsetD32Async(page->address, 0, page_bytes / 4, stream);
    }

    void copy_reports(const pinned_memory& to, CUstream stream) const {
        auto* const bytes = static_cast<std::byte*>(to.data());
        for (std::size_t i = 0; i < pages_.size(); ++i)
            api::cuMemcpyDtoHAsync(bytes + i * page_bytes, pages_[i]->address, page_bytes, stream);
    }

    /// What each resource will depend on after a launch, or nothing if no check is involved. Under the locks of the
    /// resources. `reports` is null for a graph that makes no checks.
    [[nodiscard]] vector<deferred_checks> checks_after(const pinned_memory* reports) const {
        bool has_checks = reports != nullptr;
        for (const flow& each : flows_) has_checks = has_checks || !each.resource->checks.empty();
        return has_checks ? trace_checks(reports) : vector<deferred_checks>{};
    }

    /// Once that launch is queued, under the same locks.
    void mark_results(span<const deferred_checks> after) const noexcept {
        for (std::size_t i = 0; i < after.size(); ++i) {
            if (flows_[i].is_result) flows_[i].resource->checks = after[i];
        }
    }

private:
    static constexpr std::size_t page_size = 64;
    static constexpr std::size_t page_bytes = page_size * sizeof(index_report);

    struct origins {
        number_set inputs = {};  ///< the flows whose resources count with the contents that they had before the launch
        number_set reports = {};

        void add(const origins& more) {
            inputs.add_all(more.inputs);
            reports.add_all(more.reports);
        }
    };

    struct flow {
        tracked_resource* resource;
        origins from = {};
        bool is_result = false;
        bool is_hidden = false;
    };

    [[KILN_COLD]] flow& flow_of(tracked_resource& resource) {
        if (const std::size_t* const known = positions_.find(&resource)) return flows_[*known];
        const std::size_t position = positions_[&resource] = flows_.size();
        flows_.push_back({&resource}).from.inputs.add(position);
        return flows_[position];
    }

    [[KILN_COLD]] void set(tracked_resource& written, const origins& from) {
        flow& known = flow_of(written);
        known.from = from;
        known.is_result = !known.is_hidden;
    }

    /// The number that a report of `child` has here.
    [[nodiscard, KILN_COLD]] std::size_t adopted(const replay_checks& child, std::size_t report) {
        const allocation_ptr& page = child.pages_[report / page_size];
        std::size_t at = 0;
        while (at < pages_.size() && pages_[at] != page) ++at;
        if (at == pages_.size()) pages_.push_back(page);
        return at * page_size + report % page_size;
    }

    [[nodiscard, KILN_COLD]] vector<deferred_checks> trace_checks(const pinned_memory* reports) const {
        vector<deferred_checks> after(flows_.size());
        for (std::size_t i = 0; i < flows_.size(); ++i) {
            if (!flows_[i].is_result) continue;
            const origins& from = flows_[i].from;
            from.inputs.for_each([&](std::size_t input) { after[i].add_all(flows_[input].resource->checks); });
            if (!from.reports.empty()) after[i].add(make_counted<replay_check>(*reports, from.reports));
        }
        return after;
    }

    vector<flow> flows_;
    hash_map<const tracked_resource*, std::size_t> positions_;
    vector<allocation_ptr> pages_;
    std::size_t next_report_ = 0;
    number_set pending_;
    vector<pinned_memory> copies_;
};

}  // namespace kiln::detail
