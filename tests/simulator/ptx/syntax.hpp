#pragma once

#include "ptx/types.hpp"

#include <bit>
#include <map>
#include <vector>

// A PTX module as it was written. Every name points into the source text.

namespace kiln::simulator::syntax {

enum class operand_kind : std::uint8_t {
    name,
    integer,
    float32,
    float64,
    list,     ///< `{a, b}` or `(a, b)`
    pair,     ///< `a|b`
    address,  ///< `[name + value]`, where the name may be empty
};

struct operand {
    operand_kind kind = operand_kind::name;
    std::string_view name = {};
    word value = 0;  ///< a literal's bits, or the offset from a name
    bool is_negated = false;
    std::vector<operand> parts = {};

    /// A literal's bits as a value of `type`.
    [[nodiscard]] word literal_as(value_type type) const noexcept {
        if (kind == operand_kind::float64 && type.bits == 32)
            return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
        if (kind == operand_kind::float32 && type == value_type{type_kind::floating, 64})
            return std::bit_cast<word>(double{std::bit_cast<float>(static_cast<std::uint32_t>(value))});
        return value;
    }
};

struct location {
    unsigned ptx_line = 0;
    unsigned source_file = 0;
    unsigned source_line = 0;  ///< zero without -lineinfo or -G
};

struct statement {
    std::string opcode;  ///< with its modifiers: `ld.global.f32`
    std::vector<operand> operands;
    operand guard;  ///< unnamed if there is none
    std::size_t scope = 0;
    location where;
};

/// One element of an initialiser: a literal or an address, of which `mask` may select one byte.
struct initial_value {
    operand value;
    word mask = ~word{0};
};

struct variable {
    std::string_view name;
    state_space space = state_space::global;
    value_type type;
    word bytes = 0;
    word alignment = 1;
    bool is_extern = false;
    bool is_managed = false;
    std::vector<initial_value> initial;
    unsigned line = 0;
};

/// The names declared between one pair of braces.
struct scope {
    std::size_t parent = 0;                      ///< the outermost is its own
    std::map<std::string_view, word> registers;  ///< the N of `%r<N>`, or zero for a single register
    std::map<std::string_view, std::size_t> labels;
    std::map<std::string_view, std::vector<operand>> branch_tables;
    std::vector<variable> variables;
};

struct function {
    std::string_view name;
    bool is_kernel = false;
    std::vector<variable> results;
    std::vector<variable> parameters;
    std::optional<extent> largest_block;
    std::optional<extent> required_block;
    std::vector<scope> scopes;  ///< empty for a declaration
    std::vector<statement> body;
};

struct module {
    int target = 0;  ///< 90 for `sm_90`
    std::vector<variable> variables;
    std::vector<function> functions;
    std::map<word, std::string_view> source_files;
};

/// Fails with `CUDA_ERROR_INVALID_PTX`.
[[nodiscard]] module parse(std::string_view source);

template <class... Parts>
[[noreturn]] void reject(unsigned line, const Parts&... parts) {
    fail(CUDA_ERROR_INVALID_PTX, "PTX line ", line, ": ", parts...);
}

}  // namespace kiln::simulator::syntax
