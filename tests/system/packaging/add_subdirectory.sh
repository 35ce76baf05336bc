source "$(dirname "$0")/common.sh"

ln -s ../kiln app/kiln
build_and_check -DROUTE=add_subdirectory

# A parent that ships headers of its own can have kiln's installed with them.
cmake -S app -B build -DKILN_INSTALL=ON
cmake --install build --prefix both
ls both/{bin/app,include/kiln/kiln.hpp,share/cmake/kiln/kiln-config.cmake}
[ ! -e build/CPackConfig.cmake ] || fail "kiln took over the parent's CPack"

check_compiled build
