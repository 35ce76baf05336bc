#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/codegen/program.hpp>
#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace kiln::detail {

/// Makes a new graph from an old one, from the leaves up. What was shared stays shared, and any depth is fine.
class graph_rewriter {
public:
    /// Replaces each root.
    [[KILN_COLD]] void rewrite(span<node_ptr> roots) {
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

    /// What stands for `old`. `copy` is like it, with its inputs replaced already.
    virtual node_ptr replace(const node_ptr& old, shared_ptr<node> copy) = 0;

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
        if (is_new(root)) path.push_back({&root, 0});
        while (!path.empty()) {
            const auto [owner, position] = path.back();
            const node* const old = owner->get();
            if (position < max_arity && old->inputs[position] != nullptr && enters(*old, position)) {
                ++path.back().next_input;
                if (is_new(old->inputs[position])) path.push_back({&old->inputs[position], 0});
                continue;
            }
            path.pop_back();
            if (doing == pass::count) continue;
            auto copy = make_counted<node>(*old);
            for (std::size_t i = 0; i < position; ++i) copy->set_input(i, take(old->inputs[i].get()));
            records_[old].replacement = replace(*owner, std::move(copy));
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
[[nodiscard, KILN_COLD]] inline shared_ptr<node> computed_first(node_ptr whole) {
    auto made = make_node(node::form::view, whole->type(), row_major(whole->shape()));
    made->set_input(0, std::move(whole));
    return made;
}

/// Changes which elements of a graph's value are taken, by changing its leaves. So only those are computed.
class leaf_rewriter : public graph_rewriter {
public:
    /// A graph that needs several kernels anyway becomes one leaf, which is computed first. Else a loop of
    /// `e = flip(e) + x` would copy all of it each time, and one of `roll(e, 1) + roll(e, -1)` would double it. But the
    /// smaller the part that is taken, the more kernels it takes for that to pay.
    [[nodiscard, KILN_COLD]] node_ptr rewritten(node_ptr root) {
        const std::size_t nodes = survey({&root, 1});
        const auto kernels = static_cast<std::int64_t>((nodes + max_steps - 1) / max_steps + (was_split_ ? 1 : 0));
        if (kernels > 1 && size_of(before_) / kernels <= size_of(after_)) {
            root = computed_first(std::move(root));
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

    /// What stands for a node with a layout, which has been broadcast to the graph's old shape.
    virtual node_ptr replace_leaf(shared_ptr<node> leaf) = 0;

private:
    [[KILN_COLD]] node_ptr shortcut(const node_ptr& old) final {
        was_split_ = was_split_ || (old->tag == node::form::apply && old->kept.was_computed);
        return nullptr;
    }

    [[nodiscard]] bool enters(const node& old, std::size_t input) const noexcept final {
        return (old.tag == node::form::apply && !stays_whole(old)) || (old.tag == node::form::gather && input == 0);
    }

    [[nodiscard]] bool stays_whole(const node& old) const noexcept {
        return old.tag == node::form::reduce ||
               (is_selection && old.tag == node::form::apply && old.op->reports != nullptr && size_of(old.shape()) > 1);
    }

    [[KILN_COLD]] node_ptr replace(const node_ptr& old, shared_ptr<node> copy) final {
        if (copy->tag == node::form::scalar) return old;
        if (stays_whole(*old)) copy = computed_first(old);  // so that all the parts taken of it share its result
        if (copy->tag == node::form::apply) {
            copy->place.layout = {.shape = after_};
            return merged(std::move(copy));
        }
        copy->place.layout = broadcast(copy->place.layout, before_);
        return merged(replace_leaf(std::move(copy)));
    }

    /// An equal node made earlier, or else this one. Without it, `e = e(slice{1}) - e(slice{0, -1})` in a loop would
    /// double the graph each time.
    [[KILN_COLD]] node_ptr merged(node_ptr fresh) {
        std::uint64_t hash = fresh->place.address() + reinterpret_cast<std::uintptr_t>(fresh->op);
        for (const node_ptr& input : fresh->inputs) hash = hash * 31 + reinterpret_cast<std::uintptr_t>(input.get());
        node_ptr& known = made_[hash];
        bool is_equal = known != nullptr && known->tag == fresh->tag && known->op == fresh->op &&
                        are_interchangeable(known->watch, fresh->watch) && known->array == fresh->array &&
                        known->tracker == fresh->tracker && known->place.memory == fresh->place.memory &&
                        known->shape() == fresh->shape() && same_elements(known->place, fresh->place, after_.size());
        for (std::size_t i = 0; i < max_arity; ++i) is_equal = is_equal && known->inputs[i] == fresh->inputs[i];
        if (!is_equal) known = std::move(fresh);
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

        node_ptr replace_leaf(shared_ptr<node> leaf) override {
            leaf->place.layout = change(leaf->place.layout);
            if (leaf->tag == node::form::load && leaf->watch != nullptr)
                leaf->watch = narrowed(leaf->watch, footprint_of(leaf->place));
            return leaf;
        }

        const Change& change;
    };
    rewriter changing{root->shape(), change};
    return changing.rewritten(std::move(root));
}

}  // namespace kiln::detail
