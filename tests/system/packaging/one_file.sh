source "$(dirname "$0")/common.sh"

sed 's|<kiln/kiln.hpp>|"kiln.hpp"|' app/app.cpp >app.cpp
CUDA_HOME=$oldest_cuda run_documented "One file"
check_program ./a.out 12040
check_on_cuda_12 ./a.out 12040

# A second translation unit, with the opt-in parts, which runs the first and must see what it did.
sed -i 's/int main()/int first_unit()/' app.cpp
mapfile -t parts < <(grep -oP '^// +\KKILN_WITH_\w+' kiln.hpp | grep -v THRUST)
{
    echo '#include "kiln.hpp"'
    printf '#define %s\n' "${parts[@]}"
    cat <<'END'
#include "kiln.hpp"

#include <clocale>

int first_unit();

int main() {
    const locale_t locale = uselocale(nullptr);
    if (first_unit() != 0 || kiln::statistics().kernel_launches != 2) return 1;
    // kiln's stand-ins for the standard headers must not hide those that CUDA 12.4's libcu++ has by the same names.
    (void)kiln::compile("#include <cuda/std/complex>\n#include <cuda/std/optional>\n#include <cmath>\n"
                        "constexpr float nothing = NAN; static_assert(INFINITY > 0x1p127f && sizeof INFINITY == 4);");
    (void)kiln::compile("#include <thrust/count.h>\n#include <thrust/execution_policy.h>\n"
                        "__global__ void k(uint* x) { *x = thrust::count(thrust::seq, x, x + 4, pow(M_PI, 2.f)); }");
    if (uselocale(nullptr) != locale) return 3;  // NVRTC 12.4 sets its own
    kiln::save_npy("saved.npy", kiln::to_gpu(std::vector<int>{3, 1, 2}));
    return kiln::load_npy<int>("saved.npy").to_host() == std::vector<int>{3, 1, 2} ? 0 : 2;
}
END
} >other.cpp
g++ -std=c++20 "${warnings[@]}" -I"$cuda/include" "${interop_includes[@]}" app.cpp other.cpp
check_program ./a.out
check_on_cuda_12 ./a.out "$cuda_version"
ls saved.npy
