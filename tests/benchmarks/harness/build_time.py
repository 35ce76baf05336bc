"""Times the build of the programs in host_build/."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.build import SOURCES, Build
from harness.contenders import Contender
from harness.results import Outcome, Problem, Results, Timing
from harness.rows import CUB, HOST_BUILD, KILN

EXPECTED = [2.5 * x + y for x, y in zip((1, 2, 3, 4), (5, 6, 7, 8), strict=True)]


@contextlib.contextmanager
def timing_builds(
    build: Build, contenders: list[Contender], scratch: Path, results: Results, *, can_run: bool
) -> Iterator[None]:
    """The builds run during the block, a core each. After it, each program is checked if the machine `can_run` it."""
    commands = build_commands(build)
    programs = {each.name: scratch / f"triad{n}" for n, each in enumerate(contenders) if each.name in commands}
    with ThreadPoolExecutor() as pool:
        builds = {name: pool.submit(time_build, commands[name], program) for name, program in programs.items()}
        yield
    for name, timed in builds.items():
        outcome = timed.result()
        if can_run and isinstance(outcome, Timing):
            outcome = problem_in(programs[name]) or outcome
        results.record(HOST_BUILD.name, name, outcome)
    if builds:
        results.finish(HOST_BUILD.name)


def build_commands(build: Build) -> dict[str, list[str]]:
    """By contender."""
    flags = ["-std=c++20", "-O2"]
    includes = [f"-I{folder}" for folder in build.include_path.split(";")]
    return {
        KILN: [build.compiler, *flags, *includes, str(SOURCES / "host_build/triad.cpp"), "-pthread", "-ldl"],
        CUB: [build.nvcc, *flags, "-arch=native", str(SOURCES / "host_build/triad.cu")],
    }


def time_build(command: list[str], program: Path) -> Outcome:
    """The CPU time, user plus system, of the compiler and all that it starts."""
    if not shutil.which(command[0]):
        return Problem("failed", f"there is no compiler {command[0]!r}")
    with subprocess.Popen([*command, "-o", program], stderr=subprocess.PIPE, text=True) as compiler:
        assert compiler.stderr is not None
        messages = compiler.stderr.read()
        _, status, usage = os.wait4(compiler.pid, 0)
        compiler.returncode = os.waitstatus_to_exitcode(status)
    if compiler.returncode != 0:
        return Problem("failed", messages)
    return Timing([usage.ru_utime + usage.ru_stime])


def problem_in(program: Path) -> Problem | None:
    environment = os.environ | {"KILN_CACHE_DIR": f"{program}.cache"}
    ran = subprocess.run([program], capture_output=True, text=True, env=environment, check=False)
    if ran.returncode != 0:
        return Problem("failed", f"the program ended with status {ran.returncode}: {ran.stderr}")
    if list(map(float, ran.stdout.split())) != EXPECTED:
        return Problem("WRONG", f"the program printed {ran.stdout.split()} instead of {EXPECTED}")
    return None
