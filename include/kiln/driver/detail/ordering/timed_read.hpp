#pragma once

#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/detail/element_text.hpp>
#include <kiln/core/detail/read_watch.hpp>
#include <kiln/core/errors.hpp>
#include <kiln/driver/detail/storage/allocation.hpp>

#include <string>

// NumPy would have read an operand when the expression was written down, so one that has changed since is refused.

namespace kiln::detail {

/// The shape that a message gives to a block, seen as elements of `type`.
[[nodiscard, KILN_COLD]] inline shape shape_of(const allocation& block, dtype type) {
    const bool is_as_made = static_cast<std::size_t>(size_of(block.extents)) * type.size == block.bytes;
    return is_as_made ? block.extents : shape{most_of<std::size_t>(block.bytes / type.size, 1)};
}

[[nodiscard, KILN_COLD]] inline std::string indices_text(const footprint& part, const allocation& block, dtype type) {
    return indices_text(part, block.address, type.size, shape_of(block, type));
}

/// A read that must find what was there when its expression was made, or its element was named.
struct timed_read {
    allocation_ptr memory;
    shared_ptr<const read_watch> watch;
    dtype type;
    std::string expression;  ///< spelled out, with `a` for the memory

    void check() const {
        if (watch->is_stale()) refuse(watch->cause(), "a{} was written after the {} was made");
    }

    /// `happens` is a pattern for the indices that are `written`, and for what reads them.
    [[noreturn, KILN_COLD]] void refuse(const footprint& written, const char* happens) const {
        const bool is_element = watch->read_by == read_watch::reader::element;
        const std::string read = indices_text(watch->read, *memory, type);
        const std::string change =
            text("{}. Here a is an array of {} and shape {}",
                 text(happens, indices_text(written, *memory, type), is_element ? "name" : "expression"), name_of(type),
                 to_string(shape_of(*memory, type)));
        if (is_element) {
            fail<argument_error>("the element a{} has a name, and {}. NumPy would have kept a copy: write eval(a{}) "
                                 "for that, or declare a gpu_view for the current value",
                                 read, change, read);
        }
        fail<argument_error>("the expression {} is out of date: it reads a{}, and {}. Call eval(e) before the write "
                             "to keep the old values, or use live(e) for the current ones",
                             expression, read, change);
    }
};

}  // namespace kiln::detail
