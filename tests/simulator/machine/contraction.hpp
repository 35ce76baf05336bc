#pragma once

#include "machine/program.hpp"

namespace kiln::simulator {

/// The bits of a contracted instruction's `variant`.
enum contracted_signs : std::uint8_t { negates_product = 1, negates_addend = 2 };

/// Runs a fused multiply-add of a floating type, with those signs.
[[nodiscard]] handler contracted_handler(value_type type) noexcept;

/// Turns each `add` and `sub` that takes the result of a `mul` into a fused multiply-add, where neither has a rounding
/// modifier. Like the GPU's assembler, it does so only if nothing else takes that product, which CUDA's `powf` relies
/// on. The function starts at `entry`.
void contract(const syntax::function& source, std::span<instruction> code, std::size_t entry);

}  // namespace kiln::simulator
