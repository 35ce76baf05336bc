"""What CMake built, and with what."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Build:
    """The fields of build.json. `cub_worker` and `nvcc` are empty where there is no suitable nvcc."""

    kiln_worker: str
    cub_worker: str
    compiler: str
    compiler_version: str
    nvcc: str
    nvcc_version: str
    include_path: str
    """Folders, separated by semicolons."""

    @staticmethod
    def read(folder: Path) -> Build:
        return Build(**json.loads((folder / "tests/benchmarks/build.json").read_text()))
