#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/bounded_vector.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/footprint.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

// Exact sets of bytes, for telling what is left of a region after writes to parts of it.

namespace kiln::detail {

/// A footprint spelled out as its runs of adjacent bytes, so that another can be taken from it.
class byte_set {
public:
    [[KILN_COLD]] explicit byte_set(const footprint& part) {
        if (part.empty()) return;
        const nest loops{part};
        vector<run> found{{loops.first, loops.first + loops.bytes}};
        for (const loop& each : loops.outer) {
            const std::size_t inner = found.size();
            for (std::uint64_t step = 1; step < each.count; ++step) {
                for (std::size_t i = 0; i < inner; ++i)
                    found.push_back({found[i].first + step * each.stride, found[i].end + step * each.stride});
            }
        }
        set_to(found);
    }

    /// How many runs it takes to spell `part` out, at most.
    [[nodiscard, KILN_COLD]] static std::uint64_t runs_in(const footprint& part) noexcept {
        std::uint64_t count = 1;
        const nest loops{part};
        for (const loop& each : loops.outer) count *= each.count;
        return count;
    }

    [[nodiscard]] bool empty() const noexcept { return runs_.empty(); }

    [[nodiscard, KILN_COLD]] bool meets(const footprint& part) const noexcept {
        for (const run& each : runs_) {
            if (may_overlap(footprint::of(each.first, each.end - each.first), part)) return true;
        }
        return false;
    }

    [[KILN_COLD]] void add(const byte_set& others) {
        vector<run> both = runs_;
        both.append(others.runs_.begin(), others.runs_.end());
        set_to(both);
    }

    [[KILN_COLD]] void remove(const byte_set& others) {
        vector<run> left;
        const run* cut = others.runs_.begin();
        for (run rest : runs_) {
            for (; cut != others.runs_.end() && cut->first < rest.end; ++cut) {
                if (rest.first < cut->first) left.push_back({rest.first, cut->first});
                rest.first = most_of(rest.first, cut->end);
                if (cut->end > rest.end) break;  // it may reach into the next run too
            }
            if (rest.first < rest.end) left.push_back(rest);
        }
        runs_.swap(left);
    }

private:
    struct run {
        std::uint64_t first;
        std::uint64_t end;
    };

    struct loop {
        std::uint64_t stride;  // in bytes
        std::uint64_t count;
    };

    /// The lowest run, and the loops that repeat it upward.
    struct nest {
        [[KILN_COLD]] explicit nest(const footprint& part) noexcept
            : first{part.address}, bytes{static_cast<std::uint64_t>(part.run_bytes)} {
            for (std::size_t axis = part.runs != nullptr ? part.runs->rank() : 0; axis-- > 0;) {
                const std::int64_t stride = part.runs->strides[axis] * part.run_bytes;
                const loop next{static_cast<std::uint64_t>(magnitude(stride)),
                                static_cast<std::uint64_t>(part.runs->shape.begin()[axis])};
                if (stride < 0) first -= next.stride * (next.count - 1);
                if (next.stride <= bytes) {
                    bytes += next.stride * (next.count - 1);
                } else {
                    outer.push_back(next);
                }
            }
        }

        std::uint64_t first;
        std::uint64_t bytes;
        bounded_vector<loop, max_rank> outer;
    };

    /// `found` is in any order, and may overlap.
    [[KILN_COLD]] void set_to(vector<run>& found) {
        runs_.clear();
        std::qsort(found.data(), found.size(), sizeof(run), [](const void* a, const void* b) {
            const std::uint64_t left = static_cast<const run*>(a)->first;
            const std::uint64_t right = static_cast<const run*>(b)->first;
            return left < right ? -1 : static_cast<int>(left > right);
        });
        for (const run& each : found) {
            if (runs_.empty() || runs_.back().end < each.first) runs_.push_back(each);
            runs_.back().end = most_of(runs_.back().end, each.end);
        }
    }

    vector<run> runs_;  // ascending, with gaps between them
};

}  // namespace kiln::detail
