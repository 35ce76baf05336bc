#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/driver/launch/detail/ptx_outline.hpp>
#include <kiln/driver/launch/detail/signature.hpp>

#include <cstddef>
#include <string>

// Recovers types from PTX, so that precompiled code has its arguments checked too.

namespace kiln::detail {

/// What PTX tells of the types of its kernels' parameters and of its variables, for code that comes with no source.
class declared_types {
public:
    [[KILN_COLD]] void read(const ptx_outline& ptx) {
        for (const ptx_variable& variable : ptx.variables) types_[std::string{variable.name}] = {type_of(variable)};
        for (const ptx_function& function : ptx.functions) {
            if (!function.is_kernel) continue;
            vector<dtype>& parameters = types_[std::string{function.name}] = {};
            for (const ptx_variable& each : function.parameters) parameters.push_back(type_of(each));
        }
    }

    /// Fills in the parameters of a kernel that nothing else has told. A variable is like one parameter.
    [[KILN_COLD]] void complete(span<parameter> parameters, const std::string& symbol) const {
        const vector<dtype>* const types = types_.find(symbol);
        if (types == nullptr || types->size() != parameters.size()) return;
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            const dtype type = (*types)[i];
            if (parameters[i].tag != parameter::category::unknown || type.size == 0) continue;
            parameters[i].tag = type.is_floating() ? parameter::category::value : parameter::category::integral;
            if (type.is_floating()) parameters[i].hold(type, type);
        }
    }

private:
    /// Any integer stands for them all.
    [[nodiscard]] static dtype type_of(const ptx_variable& declared) noexcept {
        if (declared.type == ".f16") return dtype_of<half>;
        if (declared.type == ".f32") return dtype_of<float>;
        if (declared.type == ".f64") return dtype_of<double>;
        return declared.type.starts_with(".u") || declared.type.starts_with(".s") ? dtype_of<int> : unknown_type;
    }

    hash_map<std::string, vector<dtype>> types_;  // by symbol
};

}  // namespace kiln::detail
