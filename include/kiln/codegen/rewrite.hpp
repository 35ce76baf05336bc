#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/codegen/program.hpp>
#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

// Making one graph from another: the walk, and the rewrite behind slicing and transposing an expression.

namespace kiln::detail {

/// Makes a new graph from an old one, from the leaves up. What was shared stays shared, and any depth is fine.
class graph_rewriter {
public:
    /// Replaces each root.
    [[KILN_COLD]] KILN_BOUNDARY void rewrite(span<node_ptr> roots) {
        survey(roots);
        rebuild(roots);
    }

protected:
    ~graph_rewriter() = default;

    /// The first half of a rewrite. Returns how many nodes the second will visit.
    [[KILN_COLD]] std::size_t survey(span<const node_ptr> roots) {
        records_.clear();
        for (const node_ptr& root : roots) walk(root, pass::count);
        return records_.size();
    }

    [[KILN_COLD]] void rebuild(span<node_ptr> roots) {
        for (const node_ptr& root : roots) walk(root, pass::rebuild);
        for (node_ptr& root : roots) root = take(root.get());
    }

    /// What stands for `old`, if that is known without a look at its inputs. It is asked once, and first.
    virtual node_ptr shortcut(const node_ptr& /*old*/) { return nullptr; }

    /// What stands for `old`. `inputs` stand for its own, and may be taken away.
    virtual node_ptr replace(const node_ptr& old, span<node_ptr> inputs) = 0;

    /// Whether to replace an input of a node too, and to ask about the next.
    [[nodiscard]] virtual bool enters(const node& /*old*/, std::size_t /*input*/) const noexcept { return true; }

private:
    enum class pass : bool { count, rebuild };

    struct record {
        std::size_t users = 0;
        node_ptr replacement;
    };

    struct frame {
        const node_ptr* at;
        std::size_t next_input;
    };

    [[KILN_COLD]] void walk(const node_ptr& root, pass doing) {
        const auto is_new = [&](const node_ptr& old) {
            record& known = records_[old.get()];
            if (doing == pass::count && known.users++ != 0) return false;
            if (doing == pass::count) known.replacement = shortcut(old);
            return known.replacement == nullptr;
        };
        vector<frame> path;
        vector<node_ptr> inputs;
        if (is_new(root)) path.push_back({&root, 0});
        while (!path.empty()) {
            const auto [owner, position] = path.back();
            const node* const old = owner->get();
            const span<const node_ptr> own = old->inputs();
            if (position < own.size() && enters(*old, position)) {
                ++path.back().next_input;
                if (is_new(own[position])) path.push_back({&own[position], 0});
                continue;
            }
            path.pop_back();
            if (doing == pass::count) continue;
            for (std::size_t i = 0; i < own.size(); ++i) inputs.push_back(i < position ? take(own[i].get()) : own[i]);
            records_[old].replacement = replace(*owner, inputs);
            inputs.clear();
        }
    }

    /// The last user takes a replacement away, so that a temporary behind it is freed as early as it can be.
    node_ptr take(const node* old) {
        record& known = records_[old];
        return --known.users == 0 ? std::move(known.replacement) : known.replacement;
    }

    hash_map<const node*, record> records_;
};

/// A leaf that has the value of `whole`, and reads it from a temporary.
[[nodiscard, KILN_COLD]] KILN_BOUNDARY node_ptr computed_first(const node_ptr& whole) {
    return node_ptr{new nodes::view{whole, row_major(whole->shape())}};
}

/// Changes which elements of a graph's value are taken, by changing its leaves. So only those are computed.
class leaf_rewriter : public graph_rewriter {
public:
    /// A graph that needs several kernels anyway becomes one leaf, which is computed first. Else a loop of
    /// `e = flip(e) + x` would copy all of it each time, and one of `roll(e, 1) + roll(e, -1)` would double it. But the
    /// smaller the part that is taken, the more kernels it takes for that to pay.
    [[nodiscard, KILN_COLD]] KILN_BOUNDARY node_ptr rewritten(node_ptr root) {
        const std::size_t nodes = survey({&root, 1});
        const auto kernels = static_cast<std::int64_t>((nodes + max_steps - 1) / max_steps + (was_split_ ? 1 : 0));
        if (kernels > 1 && size_of(before_) / kernels <= size_of(after_)) {
            root = computed_first(root);
            survey({&root, 1});
        }
        rebuild({&root, 1});
        return root;
    }

    /// Whether elements may be left out. NumPy would have raised for a bad index among those too, so whatever can
    /// report an error is then computed whole, and first.
    bool is_selection;

protected:
    leaf_rewriter(const shape& before, const shape& after) noexcept
        : is_selection{size_of(after) < size_of(before)}, before_{before}, after_{after} {}
    ~leaf_rewriter() = default;

    /// What stands for a node with a place. `whole` is its layout, broadcast to the graph's old shape.
    virtual node_ptr replace_leaf(const nodes::placed& leaf, const layout& whole, span<node_ptr> inputs) = 0;

private:
    [[KILN_COLD]] node_ptr shortcut(const node_ptr& old) final {
        was_split_ = was_split_ || (old->tag == node::form::apply && old->kept != nullptr);
        return nullptr;
    }

    [[nodiscard]] bool enters(const node& old, std::size_t input) const noexcept final {
        return (old.tag == node::form::apply && !stays_whole(old)) || (old.tag == node::form::gather && input == 0);
    }

    [[nodiscard]] bool stays_whole(const node& old) const noexcept {
        return old.tag == node::form::reduce || (is_selection && old.tag == node::form::apply &&
                                                 operation_of(old)->reports != nullptr && size_of(old.shape()) > 1);
    }

    [[KILN_COLD]] node_ptr replace(const node_ptr& old, span<node_ptr> inputs) final {
        if (stays_whole(*old)) {  // so that all the parts taken of it share its result
            node_ptr whole = old;
            return moved(*computed_first(old), {&whole, 1});
        }
        if (const operation* const op = operation_of(*old))
            return merged(nodes::apply::of(*op, old->type(), after_, inputs));
        return old->if_is<nodes::placed>() != nullptr && old->tag != node::form::pointer ? moved(*old, inputs) : old;
    }

    [[KILN_COLD]] node_ptr moved(const node& leaf, span<node_ptr> inputs) {
        const auto& placed = leaf.as<nodes::placed>();
        return merged(replace_leaf(placed, broadcast(placed.place.layout, before_), inputs));
    }

    /// An equal node made earlier, or else this one. Without it, `e = e(slice{1}) - e(slice{0, -1})` in a loop would
    /// double the graph each time.
    [[KILN_COLD]] node_ptr merged(node_ptr fresh) {
        const auto* const placed = fresh->if_is<nodes::placed>();
        std::uint64_t hash =
            placed != nullptr ? placed->place.address() : reinterpret_cast<std::uintptr_t>(operation_of(*fresh));
        for (const node_ptr& input : fresh->inputs()) {
            if (input->tag != node::form::load || placed == nullptr)  // two tables may be equal, and not the same
                hash = hash * 31 + reinterpret_cast<std::uintptr_t>(input.get());
        }
        node_ptr& known = made_[hash];
        if (known == nullptr || !are_equal(*known, *fresh)) known = std::move(fresh);
        return known;
    }

    hash_map<std::uint64_t, node_ptr> made_;
    shape before_;
    shape after_;
    bool was_split_ = false;  // by an evaluation, whose results a copy would lose
};

/// The graph with `change(layout)` applied, as slicing or transposing would be to its value. `change` throws before
/// anything is built.
template <class Change>
[[nodiscard]] node_ptr rearranged(node_ptr root, const Change& change) {
    struct rewriter final : leaf_rewriter {
        rewriter(const shape& whole, const Change& to_apply)
            : leaf_rewriter{whole, to_apply(row_major(whole)).shape}, change{to_apply} {}

        node_ptr replace_leaf(const nodes::placed& leaf, const layout& whole, span<node_ptr> inputs) override {
            return leaf.with_layout(change(whole), inputs);
        }

        const Change& change;
    };
    rewriter changing{root->shape(), change};
    return changing.rewritten(std::move(root));
}

}  // namespace kiln::detail
