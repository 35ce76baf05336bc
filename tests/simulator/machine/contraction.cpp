#include "machine/contraction.hpp"

#include <algorithm>

namespace kiln::simulator {
namespace {

/// What a register holds, for as long as none of the three is written.
struct known_product {
    std::array<slot, 2> factors;
    bool is_negated;
    std::string_view modifiers;  ///< which an addition must share
    std::size_t origin;          ///< the index of the `mul`
    std::size_t known_since;     ///< that of the statement that wrote the register
};

/// An `add` or a `sub`, one of whose sides is a product.
struct candidate {
    instruction* sum;
    bool subtracts;
    std::size_t side;
    known_product product;
};

/// How many of an instruction's first operands it may write.
std::size_t results_of(const syntax::statement& written, const instruction& at) {
    return written.operands.empty() ? 0
                                    : std::clamp<std::size_t>(written.operands[0].parts.size(), 1, at.operands.size());
}

/// For each statement, the earliest one that branches to it. That is 0 where a loop or a table might.
std::vector<std::size_t> earliest_branches(const syntax::function& source, std::span<const instruction> code,
                                           std::size_t entry) {
    const bool has_tables =
        std::ranges::any_of(source.scopes, [](const syntax::scope& each) { return !each.branch_tables.empty(); });
    std::vector<std::size_t> earliest(code.size(), SIZE_MAX);
    for (const syntax::scope& scope : source.scopes) {
        for (const auto& [name, index] : scope.labels) earliest[index] = has_tables ? 0 : SIZE_MAX;
    }
    for (std::size_t i = 0; i < source.body.size(); ++i) {
        if (!source.body[i].opcode.starts_with("bra")) continue;
        const std::size_t target = code[i].target - entry;
        earliest[target] = std::min(earliest[target], target <= i ? 0 : i);
    }
    return earliest;
}

/// Follows products through one function, from top to bottom.
class contractor {
public:
    contractor(const syntax::function& source, std::span<const instruction> code) {
        for (std::size_t i = 0; i < source.body.size(); ++i) {
            for (const slot read : std::span{code[i].operands}.subspan(results_of(source.body[i], code[i])))
                ++reads_[read];
        }
    }

    /// Forgets what a branch from `origin` would have skipped.
    void join(std::size_t origin) {
        std::erase_if(products_, [&](const auto& each) { return each.second.known_since >= origin; });
    }

    void visit(const syntax::statement& written, instruction& at, std::size_t index) {
        const std::string_view opcode = written.opcode;
        const std::string_view name = opcode.substr(0, opcode.find('.'));
        const std::string_view modifiers = opcode.substr(name.size());
        const bool is_scalar =
            std::ranges::all_of(written.operands, [](const syntax::operand& each) { return each.parts.empty(); });

        std::optional<known_product> made;
        if (name == "add" || name == "sub") {
            note_sum(at, modifiers, name == "sub");
        } else if (name == "mul" && at.type.is_floating() && !modifiers.starts_with(".r") && !at.saturates) {
            made = {{at.operands[1], at.operands[2]}, false, modifiers, index, index};
        } else if (const auto from = products_.find(at.operands[1]); from != products_.end() && is_scalar) {
            if (name == "mov" || (name == "neg" && modifiers == from->second.modifiers)) {
                made = from->second;
                made->is_negated = made->is_negated != (name == "neg");
                made->known_since = index;
            }
        }

        for (const slot result : std::span{at.operands}.first(results_of(written, at))) forget(result);
        if (!made || at.guard != sink_slot || std::ranges::count(made->factors, at.operands[0]) != 0) return;
        products_.emplace(at.operands[0], *made);
        other_uses_[made->origin] += reads_[at.operands[0]] - (made->origin == index ? 0 : 1);
    }

    void fuse() {
        const instruction* last = nullptr;
        for (const auto& [sum, subtracts, side, product] : candidates_) {
            if (sum == last || other_uses_[product.origin] != 0) continue;
            sum->variant = product.is_negated != (subtracts && side == 2) ? negates_product : 0;
            if (subtracts && side == 1) sum->variant |= negates_addend;
            sum->operands = {sum->operands[0], product.factors[0], product.factors[1], sum->operands[3 - side]};
            sum->run = contracted_handler(sum->type);
            last = sum;
        }
    }

private:
    void note_sum(instruction& at, std::string_view modifiers, bool subtracts) {
        if (at.operands[1] == at.operands[2]) return;
        for (const std::size_t side : {1U, 2U}) {
            const auto found = products_.find(at.operands[side]);
            if (found == products_.end() || found->second.modifiers != modifiers) continue;
            candidates_.push_back({&at, subtracts, side, found->second});
            --other_uses_[found->second.origin];
        }
    }

    void forget(slot written) {
        std::erase_if(products_, [&](const auto& each) {
            return each.first == written || std::ranges::count(each.second.factors, written) != 0;
        });
    }

    std::map<slot, int> reads_;
    std::map<slot, known_product> products_;
    std::map<std::size_t, int> other_uses_;  // of each `mul`: those that are no candidates
    std::vector<candidate> candidates_;
};

}  // namespace

void contract(const syntax::function& source, std::span<instruction> code, std::size_t entry) {
    const std::vector<std::size_t> earliest = earliest_branches(source, code, entry);
    contractor state{source, code};
    for (std::size_t i = 0; i < source.body.size(); ++i) {
        if (earliest[i] != SIZE_MAX) state.join(earliest[i]);
        state.visit(source.body[i], code[i], i);
    }
    state.fuse();
}

}  // namespace kiln::simulator
