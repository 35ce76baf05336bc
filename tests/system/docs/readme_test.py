"""Builds and runs the program of README.md by the command given there: readme_test.py CUDA_INCLUDE_FOLDER."""

import subprocess
import sys
import tempfile
from pathlib import Path

from pages import ROOT, blocks_of

program, command, *_ = blocks_of(ROOT / "README.md")
with tempfile.TemporaryDirectory() as clone:
    for folder in "include", "examples":
        Path(clone, folder).symlink_to(ROOT / folder)
    script = command.code.replace("/usr/local/cuda/include", sys.argv[1])
    printed = subprocess.check_output(["sh", "-ec", script], cwd=clone, text=True)
if printed != program.output:
    sys.exit(f"The README promises {program.output!r}, and the program printed {printed!r}")
