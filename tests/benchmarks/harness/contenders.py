"""kiln and its peers: how each one's worker is started, and whether it is on this machine."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec

from harness.build import Build
from harness.rows import CUB, KILN

PYTHON_PEERS = {"CuPy": "cupy", "cupy.fuse": "cupy", "PyTorch": "torch", "torch.compile": "torch", "JAX": "jax"}
"""Each with the module that it needs."""

PEERS = [CUB, *PYTHON_PEERS]


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    lacks: str | None = None
    """What is missing, if it is absent."""


def contenders(build: Build) -> list[Contender]:
    return [
        Contender(KILN, [build.kiln_worker]),
        Contender(CUB, [build.cub_worker], None if build.cub_worker else "nvcc 12.9 or later"),
        *(
            Contender(name, [sys.executable, "-m", "peers", name], None if find_spec(module) else f"`{module}` module")
            for name, module in PYTHON_PEERS.items()
        ),
    ]
