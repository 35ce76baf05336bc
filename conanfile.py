"""The Conan 2 recipe: conan create ."""

import re
from pathlib import Path

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy

required_conan_version = ">=2.5"


class Kiln(ConanFile):  # type: ignore[misc]
    name = "kiln"
    description = "GPU arrays and run-time CUDA for C++, without nvcc"
    license = "MIT"
    topics = ("cuda", "gpu", "nvrtc", "header-only")
    package_type = "header-library"
    settings = ("os", "arch", "compiler", "build_type")
    exports_sources = ("CMakeLists.txt", "LICENSE", "cmake/*", "include/*")
    test_package_folder = "tests/system/packaging/consumer"

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/kiln/core/version.hpp").read_text()
        self.version = ".".join(re.findall(r"^#define KILN_VERSION_\w+ (\d+)$", header, re.MULTILINE))

    def layout(self) -> None:
        cmake_layout(self)

    def package_id(self) -> None:
        # Only the link options differ, by operating system.
        for setting in ("arch", "compiler", "build_type"):
            self.info.settings.rm_safe(setting)

    def generate(self) -> None:
        CMakeToolchain(self).generate()

    def build(self) -> None:
        CMake(self).configure({"KILN_BUILD_TESTS": "OFF", "KILN_BUILD_EXAMPLES": "OFF"})

    def package(self) -> None:
        CMake(self).install()
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []

        # CMake projects get kiln's own config file, which finds the toolkit's headers.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["share/cmake/kiln"]

        # Other build systems get the link options of its pkg-config file, and add the toolkit's headers themselves.
        lines = Path(self.package_folder, "share/pkgconfig/kiln.pc").read_text().splitlines()
        link_options = next(line.split()[1:] for line in lines if line.startswith("Libs:"))
        self.cpp_info.exelinkflags = link_options
        self.cpp_info.sharedlinkflags = link_options
