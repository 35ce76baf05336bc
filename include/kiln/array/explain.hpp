#pragma once

#include <kiln/array/detail/evaluation/evaluate.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/core/detail/containers/span.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

// Showing the kernels behind an expression without running them.

namespace kiln {
namespace detail {

/// Writes down what an evaluation would do.
class explainer final : public executor {
public:
    using executor::executor;

    [[nodiscard]] any_view temporary(dtype type, const shape& extents) override {
        any_view place = imagined(type, extents);
        append(steps_, "temporary {}: {} {}, {} bytes\n", ++temporaries_, name_of(type), to_string(extents),
               place.memory->bytes);
        return place;
    }

    void zero(const any_view& /*temporary*/) override {}

    [[nodiscard]] bool computes() const noexcept override { return false; }

    /// The driver could tell only once the kernel was compiled.
    [[nodiscard]] std::int64_t largest_cluster(const kernel_plan& plan) override { return plan.grid_y; }

    void run(const kernel_plan& plan) override {
        constexpr const char* orders[] = {"aligned", "peeled", "spread", "apart"};
        append(steps_, "kernel {}: {} over {}, {} in and {} out, {} {} at a time, {}-bit indices, {} blocks\n",
               ++kernels_, plan.form->name, to_string(axis_list{span{plan.extents, plan.rank}}),
               plan.program.sources.size(), plan.outputs, plan.width, orders[static_cast<int>(plan.lanes)],
               plan.is_wide ? 64 : 32, plan.grid_x * plan.grid_y);
        append(sources_, "\n// kernel {}\n{}", kernels_, plan.form->source(plan));
    }

    /// Storage that is aligned as the pool's is, at an address that no real memory has.
    [[nodiscard]] any_view imagined(dtype type, const shape& extents) {
        const auto bytes = static_cast<std::size_t>(checked_size(extents, type.size)) * type.size;
        const std::uint64_t address = next_address_;
        next_address_ += (bytes / 256 + 1) * 256;
        return {wrap_memory(context, address, bytes), address, type, row_major(extents)};
    }

    [[nodiscard]] std::string report() const {
        return text("{} {}, {} {}\n{}{}", kernels_, kernels_ == 1 ? "kernel" : "kernels", temporaries_,
                    temporaries_ == 1 ? "temporary" : "temporaries", steps_, sources_);
    }

private:
    std::uint64_t next_address_ = std::uint64_t{1} << 60;
    int kernels_ = 0;
    int temporaries_ = 0;
    std::string steps_;
    std::string sources_;
};

[[nodiscard, KILN_COLD]] KILN_BOUNDARY std::string explained(const node_ptr& value) {
    const context_ptr context = context_of(*value);
    explainer on{context};
    const any_view result = on.imagined(value->type(), value->shape());
    if (!is_plain_copy(result, *value)) write(on, {&result, 1}, {&value, 1}, true);
    return text("{} {}: {}", name_of(value->type()), to_string(value->shape()), on.report());
}

}  // namespace detail

/// What `eval(source)` would do, for people to read: the kernels, the temporaries and the CUDA source. It compiles,
/// allocates and runs nothing.
template <detail::array_like A>
[[nodiscard]] std::string explain(const A& source) {
    return detail::explained(graph_of(source));
}

}  // namespace kiln
