#pragma once

#include <kiln/codegen/operation.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>

#include <cstddef>
#include <cstdint>

// What a kernel computes at one position, as a list of statements.
//
// A statement's value goes by the statement's number. A block is the statements that follow the one that opens it, so
// the list is flat however they nest. All that comes from outside, such as an array or a scalar, is a numbered slot.

namespace kiln::detail {

/// Those before `store` have a value. A position past the end of an array is not real, but a form may run the body
/// there too.
enum class statement_kind : std::uint8_t {
    input,   ///< the value in `slot`
    table,   ///< the address in `slot`, of elements of `type`
    load,    ///< the element in `slot`. With an input, the one that many past its address, at real positions only.
    value,   ///< `op` of the inputs
    call,    ///< likewise at real positions only, since a user's code may hang or assert on what the others hold
    total,   ///< `op` folded over the input at many positions, which only a form can do. `slot` is its parameter.
    store,   ///< writes the input to the element in `slot`
    atomic,  ///< `op` puts the first input the second past the address in `slot`, where other threads may write too
    branch,  ///< runs its block if the position is real and the input is true
};

struct statement {
    statement_kind kind;
    dtype type;                             ///< of its value, or of the element that it writes
    span<const std::uint16_t> inputs = {};  ///< earlier statements. What the body is made from owns the list.
    std::size_t slot = 0;
    const operation* op = nullptr;
    rounding finish = rounding::none;  ///< of the result of `op`
    std::size_t block = 0;             ///< how many statements are in the block that it opens
};

using kernel_body = vector<statement>;

}  // namespace kiln::detail
