#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/core/detail/containers/bounded_vector.hpp>

#include <cstddef>
#include <cstdint>
#include <new>

namespace kiln::detail {

// What one kernel takes. Together they keep it within its registers, and its parameters within the 4,096 bytes of the
// oldest GPUs at any rank, with 32-bit indices and real scalars. A larger graph is split.
inline constexpr std::size_t max_steps = 320;
inline constexpr std::size_t max_sources = 32;
inline constexpr std::size_t max_scalars = 96;
inline constexpr std::size_t max_results = 8;

/// One statement of a kernel. It has no padding, since its bytes are part of the kernel's identity.
struct step {
    const operation* op;
    dtype type;
    std::uint16_t tag;  ///< a `node::form`
    /// Earlier steps. A leaf has its place among the sources or the scalars first, and a gather then its offset's step.
    std::uint16_t inputs[max_arity];

    [[nodiscard]] node::form form() const noexcept { return static_cast<node::form>(tag); }
};

/// Whether two reductions make the same of the same elements.
[[nodiscard]] inline bool folds_alike(const node& a, const node& b) noexcept {
    return a.op == b.op && a.type() == b.type() && a.value.encoded().low == b.value.encoded().low;
}

/// Element-wise graphs as a numbered list, with repeats merged. It points into the graphs.
class program {
public:
    struct visit {
        const node* at;
        std::uint16_t step;
    };

    /// Adds a result. Returns false, leaving the program useless, if the graph is too large, or holds a
    /// reduction that is unlike `row_reduction`.
    [[nodiscard]] bool add(const node& root) {
        if (results.full() || root.depth >= max_steps) return false;
        results.push_back(number_of(root));
        return fits_;
    }

    /// Makes it as new, also after `add` has failed.
    void clear() noexcept { ::new (this) program; }  // its members cannot be assigned to, and have nothing to destroy

    bounded_vector<step, max_steps> steps;
    bounded_vector<const node*, max_sources> sources;  ///< loads, gathers and indices
    bounded_vector<const node*, max_scalars> scalars;
    bounded_vector<std::uint16_t, max_results> results;
    bounded_vector<visit, 2 * max_steps> visited;  ///< every node, merged or not
    const reporting* reports = nullptr;
    bool takes_operands = false;  ///< whether the graphs being added may be a traced operator
    /// Reductions of the same axes of the same shape as this one become steps, whose second input is their value's
    /// place among the scalars. If it is null, the first reduction that is refused is left here.
    const node* row_reduction = nullptr;

private:
    std::uint16_t number_of(const node& at) {
        const auto hash =
            static_cast<std::uint8_t>(reinterpret_cast<std::uintptr_t>(&at) * 0x9e37'79b9'7f4a'7c15U >> 56);
        const std::uint64_t bit = std::uint64_t{1} << hash % 64;
        if ((seen_[hash / 64] & bit) != 0) {
            for (const visit& earlier : visited) {
                if (earlier.at == &at) return earlier.step;
            }
        }
        seen_[hash / 64] |= bit;
        std::uint16_t inputs[max_arity] = {};
        const std::size_t known_leaves = sources.size() + scalars.size();
        if (at.tag == node::form::apply) {
            if (at.op->reports != nullptr) reports = at.op->reports;
            for (std::size_t i = 0; i < at.op->arity && fits_; ++i) inputs[i] = number_of(*at.inputs[i]);
        } else if (at.tag == node::form::operand) {
            fits_ = fits_ && takes_operands;
            inputs[0] = static_cast<std::uint16_t>(at.axes);
        } else if (at.tag == node::form::scalar) {
            inputs[0] = place_in(scalars, at, [](const node*) { return false; });  // equal today, different tomorrow
        } else if (at.tag == node::form::reduce) {
            if (takes_reduction(at)) {
                inputs[0] = number_of(*at.inputs[0]);
                inputs[1] = place_in(scalars, at, [&](const node* known) { return folds_alike(*known, at); });
            }
        } else if (at.tag != node::form::view && at.inputs[1] == nullptr) {
            if (at.tag == node::form::gather) inputs[1] = number_of(*at.inputs[0]);
            inputs[0] = place_in(sources, at, [&](const node* known) {
                return known->place.memory == at.place.memory && known->tag == at.tag && known->shape() == at.shape() &&
                       same_elements(known->place, at.place, at.shape().size());
            });
        } else {
            fits_ = false;
        }
        fits_ = fits_ && !steps.full() && !visited.full();
        if (!fits_) return 0;
        const bool may_repeat = sources.size() + scalars.size() == known_leaves;  // what has a new leaf is new
        const std::uint16_t number = step_for(at, inputs, may_repeat);
        visit& noted = visited.grow();
        noted.at = &at;
        noted.step = number;
        return number;
    }

    [[KILN_COLD]] bool takes_reduction(const node& at) noexcept {
        fits_ = fits_ && row_reduction != nullptr && at.reduce == row_reduction->reduce &&
                at.axes == row_reduction->axes && at.inputs[0]->shape() == row_reduction->inputs[0]->shape();
        if (row_reduction == nullptr) row_reduction = &at;
        return fits_;
    }

    /// The step that computes `at` from these inputs: an earlier one, or else a new one.
    std::uint16_t step_for(const node& at, const std::uint16_t (&inputs)[max_arity], bool may_repeat) noexcept {
        const auto tag = static_cast<std::uint16_t>(at.tag);
        const auto number = static_cast<std::uint16_t>(steps.size());
        // An equal step would come after its inputs.
        const std::uint16_t first = at.tag == node::form::apply ? most_of(most_of(inputs[0], inputs[1]), inputs[2]) : 0;
        for (std::size_t i = may_repeat ? first : number; i < number; ++i) {
            const step& known = steps[i];
            if (known.inputs[0] == inputs[0] && known.op == at.op && known.tag == tag && known.inputs[1] == inputs[1] &&
                known.inputs[2] == inputs[2] && known.type == at.type()) {
                return static_cast<std::uint16_t>(i);
            }
        }
        step& added = steps.grow();  // filled in place, since copying what was just written in pieces stalls the CPU
        added.op = at.op;
        added.type = at.type();
        added.tag = tag;
        for (std::size_t i = 0; i < max_arity; ++i) added.inputs[i] = inputs[i];
        return number;
    }

    template <std::size_t Capacity, class Matches>
    std::uint16_t place_in(bounded_vector<const node*, Capacity>& list, const node& leaf,
                           const Matches& matches) noexcept {
        std::size_t place = 0;
        while (place < list.size() && !matches(list[place])) ++place;
        if (place == Capacity) {
            fits_ = false;
        } else if (place == list.size()) {
            list.push_back(&leaf);
        }
        return static_cast<std::uint16_t>(place);
    }

    std::uint64_t seen_[4] = {};  // a bit for the hash of each visited node, which spares most searches
    bool fits_ = true;
};

}  // namespace kiln::detail
