# Installs one group of the tools that these tests use, unless it is there.
source "$(dirname "$0")/places.sh"

conda() { "$tools/python/bin/python" "$checkout/cmake/install_package.py" "$@"; }

debian() {
    local packages=(clang-19 python3-clang-19 g++-mingw-w64-x86-64-posix pkg-config ninja-build git curl zip unzip)
    dpkg --status "${packages[@]}" &>/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${packages[@]}"
}

# CUDA 12.4 is laid out both ways: as wheels in an environment, for NVRTC, and as a toolkit's include folder.
pypi() {
    python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check --no-compile conan==2.35.0 py-rattler \
        nvidia-cuda-runtime-cu12==12.4.127 nvidia-cuda-nvrtc-cu12==12.4.127 nvidia-cuda-cccl-cu12==12.4.127.post1
    mkdir -p "$oldest_cuda"
    cp -r "$tools"/python/lib/*/site-packages/nvidia/cuda_{runtime,nvrtc}/include "$oldest_cuda"
}

# The first comes with the oldest glibc that is still in use.
gcc() {
    conda --with-dependencies gxx_impl_linux-64=13.3.0 sysroot_linux-64=2.17 "$tools/gcc-13"
    local release
    for release in 14.4.0 15.3.0 16.2.0; do
        conda --with-dependencies "gxx_impl_linux-64=$release" "$tools/gcc-${release%%.*}"
    done
}

# The last release whose nvJitLink prints its errors, as a conda environment.
linker() {
    conda {cuda-nvrtc,libnvjitlink,cuda-crt-dev_linux-64}=12.8.93 cuda-{cudart-static,cudart-dev,cccl}_linux-64=12.8.90 \
        "$tools/cuda-12.8"
}

vcpkg() {
    conda vcpkg=2023.04.15 vcpkg-tool=2023.03.14 "$tools/vcpkg"
    ln -sf ../../bin/vcpkg "$tools/vcpkg/share/vcpkg/vcpkg"
}

mkdir -p "$tools"
if [ ! "$tools/$1.installed" -nt "$0" ]; then
    "$1"
    touch "$tools/$1.installed"
fi
