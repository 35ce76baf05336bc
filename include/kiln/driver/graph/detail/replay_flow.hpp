#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/footprint.hpp>
#include <kiln/driver/detail/ordering/access.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

// What a graph's results are made from, in terms that hold for every launch.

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

/// The sources of some data's deferred checks.
struct origins {
    number_set inputs = {};  ///< the flows whose resources count with the contents that they had before the launch
    number_set reports = {};

    void add(const origins& more) {
        inputs.add_all(more.inputs);
        reports.add_all(more.reports);
    }
};

/// What a graph does to one resource.
struct replay_flow {
    struct write {
        kept_footprint part;
        coverage covers;
        origins from = {};

        [[nodiscard]] access to(tracked_resource& resource) const noexcept {
            return {&resource, true, false, part, covers};
        }
    };

    /// What a write ends before the graph first reads the resource is no input.
    [[KILN_COLD]] void begin_write(const footprint& part, coverage covers) {
        if (is_read) return;
        if (covers == coverage::all && part.is_everything()) first_writes.clear();
        append(first_writes, part, covers);
    }

    [[KILN_COLD]] void add_write(const footprint& part, coverage covers, const origins& data) {
        if (covers == coverage::all && part.is_everything()) {
            from = {};
            writes.clear();
        }
        from.add(data);
        write& latest = append(writes, part, covers);
        if (latest.covers == coverage::all) latest.from = {};
        latest.from.add(data);
    }

    [[nodiscard]] const origins& read() noexcept {
        is_read = true;
        return from;
    }

    tracked_resource* resource;
    origins from = {};  ///< of any of its contents, at this point of the recording
    vector<write> first_writes = {};
    vector<write> writes = {};
    bool is_read = false;
    bool is_new = false;     ///< a capture allocated it
    bool is_hidden = false;  ///< only the graph can reach it

private:
    /// Beyond this many, the last stands for any write to any part, so that a launch has little to trace.
    static constexpr std::size_t most_writes = 16;

    [[KILN_COLD]] static write& append(vector<write>& earlier, const footprint& part, coverage covers) {
        if (earlier.size() == most_writes) {
            earlier.back().part = everything;
            earlier.back().covers = coverage::unknown;
        } else if (earlier.empty() || earlier.back().covers != covers || !are_alike(earlier.back().part, part)) {
            earlier.push_back({part, covers});
        }
        return earlier.back();
    }
};

}  // namespace kiln::detail
