"""Starts one peer, and imports no other."""

import os
import sys
from pathlib import Path

from peers.library import Library
from peers.worker import serve


def start(name: str) -> Library:
    if name in ("CuPy", "cupy.fuse"):
        from peers.with_cupy import CuPy

        return CuPy(fused=name == "cupy.fuse")
    if name in ("PyTorch", "torch.compile"):
        from peers.with_torch import Torch

        return Torch(compiled=name == "torch.compile")
    if name == "JAX":
        from peers.with_jax import Jax

        return Jax()
    raise ValueError(f"there is no peer named {name}")


def main() -> None:
    name, folder = sys.argv[1:]
    # The replies get a descriptor of their own, and whatever a library prints goes to the log.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as replies:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        serve(name, start(name), Path(folder), replies)


if __name__ == "__main__":
    main()
