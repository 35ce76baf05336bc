#pragma once

#include <kiln/core/detail/text.hpp>
#include <kiln/core/errors.hpp>
#include <kiln/jit/detail/compile_job.hpp>

#include <string>
#include <string_view>

// What to write instead, for the errors that come of NVRTC not being nvcc.

namespace kiln::detail {

struct compile_advice {
    const char* symptom;  ///< in the compiler's log
    const char* remedy;
};

inline constexpr compile_advice known_advice[] = {
    {"texture is not a template",
     "CUDA 12 removed texture references: give the kernel a cudaTextureObject_t parameter, fetch with "
     "tex2D<float>(t, x, y), and pass it a kiln::texture"},
    {"surface is not a template", "CUDA 12 removed surface references: give the kernel a cudaSurfaceObject_t "
                                  "parameter, and pass it a kiln::surface"},
    {"/cub/device/",
     "CUB's device-wide algorithms are host code: use <cub/cub.cuh> for its block and warp primitives, and kiln's "
     "reduce, scans and sorts for whole arrays"},
    {"/thrust/",
     "If NVRTC cannot compile this part of Thrust, use <cuda/std/complex> for its complex numbers, <algorithm> or a "
     "loop within a thread, and kiln's algorithms for whole arrays"},
    {"function \"cuda::std::", "If a maths function is ambiguous after `using namespace std`, write std:: before it"},
};

[[nodiscard, KILN_COLD]] inline compile_error with_advice(const compile_error& failure, const compile_job& job,
                                                          bool has_host_code) {
    const std::string log = failure.log();
    const std::string_view whole = failure.what();
    std::string summary = text("{}", whole.substr(0, whole.size() - log.size() - 1));
    const std::size_t bare = summary.size();
    for (const auto& [symptom, remedy] : known_advice) {
        if (summary.size() == bare && log.find(symptom) != std::string::npos) append(summary, ". {}", remedy);
    }
    if (summary.size() == bare && has_host_code) {
        summary += ". Only device code can be compiled: move main and other host code to the program, or put it "
                   "between #ifndef __CUDACC_RTC__ and #endif";
    }
    if (log.find("device-side kernel launch") != std::string::npos)
        summary += ". A kernel that launches kernels is compiled with .relocatable, and passed through kiln::link";
    if (log.find("open source file") != std::string::npos) {
        std::string searched;
        for (const std::string_view flag : job.flags) {
            if (flag.starts_with("-I")) append_item(searched, flag.substr(2));
        }
        append(summary, ". Headers were looked for in: {}",
               searched.empty() ? "no folder, as no toolkit headers were found" : searched.c_str());
    }
    return {summary, log};
}

}  // namespace kiln::detail
