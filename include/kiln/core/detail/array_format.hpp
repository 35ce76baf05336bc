#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/detail/number_format.hpp>
#include <kiln/core/shape.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

// An array as NumPy's `print` writes it with the default options: pure functions of a type, a shape and bytes.

namespace kiln::detail {

/// How many elements a summary shows at each end of an axis.
inline constexpr std::int64_t edge_items = 3;

/// The extents that remain of `whole` once the middle of a large array is left out.
[[nodiscard, KILN_COLD]] inline shape shown_shape(shape whole) {
    if (size_of(whole) <= 1000) return whole;
    for (std::size_t i = 0; i < whole.size(); ++i) whole[i] = least_of(whole[i], 2 * edge_items);
    return whole;
}

/// Numbers of a type that is known at run time.
struct untyped_numbers {
    dtype type;
    span<const std::byte> bytes;

    [[nodiscard]] std::size_t size() const noexcept { return bytes.size() / type.size; }

    /// The type that floating parts are formatted as. NumPy has no bfloat16, which is the upper half of a float.
    [[nodiscard]] dtype part_type() const noexcept { return type.brain ? dtype_of<float> : real_type(type); }

    /// The real part of a floating or complex element, or with `part` 1 its imaginary part.
    [[nodiscard, KILN_COLD]] double real(std::size_t i, std::size_t part = 0) const noexcept {
        const std::size_t size = real_type(type).size;
        const std::size_t at = i * type.size + part * size;
        if (size == 8) return read<double>(at);
        if (size == 4) return read<float>(at);
        return type.brain ? float{read<bfloat16>(at)} : float{read<half>(at)};
    }

    /// A bool or integer element.
    [[nodiscard, KILN_COLD]] std::string integer_text(std::size_t i) const {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &bytes[i * type.size], type.size);
        if (type.kind == kind::boolean) return text(bits != 0 ? "True" : "False");
        if (type.kind == kind::unsigned_integer) return text("{}", bits);
        const std::uint32_t unused = 64 - 8 * type.size;
        return text("{}", static_cast<std::int64_t>(bits << unused) >> unused);
    }

    template <class T>
    [[nodiscard]] T read(std::size_t at) const noexcept {
        T value;
        std::memcpy(&value, &bytes[at], sizeof value);
        return value;
    }
};

/// The only element of a 0-d array, which NumPy prints as Python would.
[[nodiscard, KILN_COLD]] inline std::string format_scalar(const untyped_numbers& value) {
    if (!value.type.is_inexact()) return value.integer_text(0);
    const std::string real = format_alone(value.real(0), value.part_type());
    if (!value.type.is_complex()) return text(real.find_first_of(".en") == std::string::npos ? "{}.0" : "{}", real);
    const std::string imaginary = format_alone(value.real(0, 1), value.part_type());
    return real == "0" ? text("{}j", imaginary) : text("({}{}j)", real, with_sign(imaginary));
}

/// The elements, all in one width.
[[nodiscard, KILN_COLD]] inline vector<std::string> format_elements(const untyped_numbers& values) {
    vector<std::string> words(values.size());
    if (!values.type.is_inexact()) {
        std::size_t width = values.type.kind == kind::boolean ? std::string_view{"False"}.size() : 0;
        for (std::size_t i = 0; i < words.size(); ++i) {
            words[i] = values.integer_text(i);
            width = most_of(width, words[i].size());
        }
        for (std::string& word : words) word = padded_left(word, width);
        return words;
    }
    for (std::size_t part = 0; part < (values.type.is_complex() ? 2 : 1); ++part) {
        const bool is_imaginary = part == 1;
        const auto value_at = [&](std::size_t i) { return values.real(i, part); };
        const aligned_format format{words.size(), value_at, values.part_type(), is_imaginary};
        for (std::size_t i = 0; i < words.size(); ++i) {
            words[i] += format(value_at(i));
            if (is_imaginary) words[i].insert(words[i].find_last_not_of(' ') + 1, "j");
        }
    }
    return words;
}

/// Sets the words of an array's shown elements in brackets and lines.
class bracket_writer {
public:
    [[nodiscard, KILN_COLD]] static std::string write(const shape& whole, span<const std::string> words) {
        bracket_writer writer{whole, words};
        writer.write_axis(0);
        return std::move(writer.out_);
    }

private:
    static constexpr std::size_t line_width = 75;

    bracket_writer(const shape& whole, span<const std::string> words)
        : whole_{whole}, shown_{shown_shape(whole)}, next_{words.begin()} {}

    [[KILN_COLD]] void write_axis(std::size_t axis) {
        const bool is_row = axis + 1 == shown_.size();
        out_ += '[';
        for (std::int64_t i = 0; i < shown_[axis]; ++i) {
            if (i == edge_items && shown_[axis] != whole_[axis]) {
                separate(axis, 3);
                out_ += "...";
            }
            if (i > 0) separate(axis, next_->size());
            if (is_row) {
                out_ += *next_++;
            } else {
                write_axis(axis + 1);
            }
        }
        out_ += ']';
    }

    /// What comes between two items of `axis`. A row wraps unless a word of `width` leaves room to close all brackets.
    [[KILN_COLD]] void separate(std::size_t axis, std::size_t width) {
        std::size_t line_breaks = shown_.size() - 1 - axis;
        if (line_breaks == 0) {
            out_ += ' ';
            const std::size_t column = out_.size() - (out_.rfind('\n') + 1);
            if (column + width + shown_.size() <= line_width) return;
            out_.resize(out_.find_last_not_of(' ') + 1);
            line_breaks = 1;
        }
        out_.append(line_breaks, '\n').append(axis + 1, ' ');
    }

    shape whole_;
    shape shown_;
    const std::string* next_;
    std::string out_;
};

/// An array of shape `whole`, from the elements of its `shown_shape` in row-major order.
[[nodiscard, KILN_COLD]] inline std::string format_array(const shape& whole, const untyped_numbers& shown) {
    if (size_of(whole) == 0) return text("[]");
    return whole.empty() ? format_scalar(shown) : bracket_writer::write(whole, format_elements(shown));
}

}  // namespace kiln::detail
