"""The test package of the Conan recipe."""

from pathlib import Path

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain


class App(ConanFile):  # type: ignore[misc]
    settings = ("os", "arch", "compiler", "build_type")

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def layout(self) -> None:
        self.folders.build = self.folders.generators = "../../../../build/conan"

    def generate(self) -> None:
        CMakeDeps(self).generate()
        toolchain = CMakeToolchain(self)
        toolchain.user_presets_path = None
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()
        cmake.install(cli_args=["--prefix", self.build_folder])

    def test(self) -> None:
        if can_run(self):
            self.run(f'"{Path(self.build_folder, "bin/app")}"', env="conanrun")
