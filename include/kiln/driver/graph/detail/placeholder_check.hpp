#pragma once

#include <kiln/core/errors.hpp>
#include <kiln/driver/detail/checks/check_flow.hpp>

// Refuses a read of a capture's new array before its graph has run.

namespace kiln::detail {

/// Stands in for the contents of memory that a capture allocated, until a launch overwrites them.
class placeholder_check final : public deferred_check {
public:
    [[KILN_COLD]] static void put_on(tracked_resource& resource) {
        add_checks(resource, deferred_checks{make_counted<placeholder_check>()});
    }

    [[KILN_COLD]] static void take_off(tracked_resource& resource) {
        edit_checks(resource, [](content_checks& known) {
            known.remove_if([](deferred_check& check) { return check.is_placeholder(); });
        });
    }

    [[nodiscard]] bool has_visibly_failed() const noexcept override { return true; }
    [[nodiscard]] bool is_placeholder() const noexcept override { return true; }

private:
    [[nodiscard]] verdict find_outcome(bool /*wait*/) override { return verdict::failed; }

    [[noreturn]] void raise() const override {
        fail<argument_error>("this reads an array that was made in a graph capture, or was computed from one, before "
                             "the graph's first launch. A capture runs nothing: call launch() first");
    }
};

}  // namespace kiln::detail
