#pragma once

#include "support.hpp"

#include <optional>
#include <utility>

namespace kiln::simulator {

enum class type_kind : std::uint8_t { untyped, unsigned_integer, signed_integer, floating, bfloat, predicate };

/// A PTX type such as `.s32` or `.f16x2`.
struct value_type {
    type_kind kind = type_kind::untyped;
    std::uint8_t bits = 0;  ///< of one element
    std::uint8_t elements = 1;

    [[nodiscard]] constexpr unsigned bytes() const noexcept { return bits * elements / 8U; }
    [[nodiscard]] constexpr bool is_signed() const noexcept { return kind == type_kind::signed_integer; }
    [[nodiscard]] constexpr bool is_floating() const noexcept {
        return kind == type_kind::floating || kind == type_kind::bfloat;
    }
    [[nodiscard]] constexpr value_type doubled() const noexcept { return {kind, static_cast<std::uint8_t>(2 * bits)}; }

    /// The bits of `value` that belong to this type. The rest of a register holds anything.
    [[nodiscard]] constexpr word truncate(word value) const noexcept {
        return value & (~word{0} >> (64 - bits * elements));
    }

    /// Widens to 64 bits, by sign or by zeros.
    [[nodiscard]] constexpr word extend(word value) const noexcept {
        if (!is_signed()) return truncate(value);
        return static_cast<word>(static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits));
    }

    [[nodiscard]] constexpr bool less(word a, word b) const noexcept {
        if (!is_signed()) return truncate(a) < truncate(b);
        return static_cast<std::int64_t>(extend(a)) < static_cast<std::int64_t>(extend(b));
    }

    bool operator==(const value_type&) const = default;
};

[[nodiscard]] inline std::optional<value_type> type_named(std::string_view name) noexcept {
    using enum type_kind;
    static constexpr std::pair<std::string_view, value_type> types[] = {
        {"b8", {untyped, 8}},
        {"b16", {untyped, 16}},
        {"b32", {untyped, 32}},
        {"b64", {untyped, 64}},
        {"u8", {unsigned_integer, 8}},
        {"u16", {unsigned_integer, 16}},
        {"u32", {unsigned_integer, 32}},
        {"u64", {unsigned_integer, 64}},
        {"s8", {signed_integer, 8}},
        {"s16", {signed_integer, 16}},
        {"s32", {signed_integer, 32}},
        {"s64", {signed_integer, 64}},
        {"f16", {floating, 16}},
        {"f16x2", {floating, 16, 2}},
        {"bf16", {bfloat, 16}},
        {"bf16x2", {bfloat, 16, 2}},
        {"f32", {floating, 32}},
        {"f64", {floating, 64}},
        {"pred", {predicate, 1}},
    };
    for (const auto& [spelling, type] : types) {
        if (spelling == name) return type;
    }
    return std::nullopt;
}

enum class state_space : std::uint8_t { generic, global, constant, shared, local, parameter };

[[nodiscard]] inline std::optional<state_space> space_named(std::string_view name) noexcept {
    if (name == "global") return state_space::global;
    if (name == "const") return state_space::constant;
    if (name == "shared" || name == "shared::cta") return state_space::shared;
    if (name == "local") return state_space::local;
    if (name == "param" || name == "param::entry" || name == "param::func") return state_space::parameter;
    return std::nullopt;
}

}  // namespace kiln::simulator
