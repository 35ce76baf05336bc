# kiln::compiled without CMake, by the newest g++, and in a plugin of a header-only program.
source "$(dirname "$0")/common.sh"

CUDA_HOME=$cuda CXX=$(gxx 16) run_documented "The compiled mode"
check_program ./a.out

# The plugin shares the program's count of launches.
cat >host.cpp <<'END'
#include <kiln/kiln.hpp>

#include <dlfcn.h>

int main() {
    void* const plugin = dlopen("./plugin.so", RTLD_NOW);
    if (plugin == nullptr || reinterpret_cast<int (*)()>(dlsym(plugin, "main"))() != 0) return 1;
    return kiln::statistics().kernel_launches == 2 ? 0 : 2;
}
END
compile() { "$(gxx 16)" -std=c++20 "${warnings[@]}" -Ikiln/include -I"$cuda/include" "$@" -pthread -ldl; }
compile -DKILN_COMPILED -shared -fPIC app/app.cpp kiln.o -o plugin.so
compile host.cpp -o host
check_program ./host
