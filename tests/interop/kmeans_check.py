"""Gives the k-means example a table that NumPy saved, and checks the labels that NumPy reads back."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def main(program: str) -> None:
    random = np.random.default_rng(1)
    truth = random.integers(0, 4, size=2000)
    corners = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]])
    # The columns differ so much in scale that the corners are found only after standardising. The last is constant.
    points = (corners[truth] + random.normal(0, [0.05, 0.05, 0], size=(2000, 3))) * [1e4, 1e-2, 1] + 7

    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "points.npy"), np.asfortranarray(points))
        subprocess.run([program, Path(folder, "points.npy"), "4", Path(folder, "labels.npy")], check=True)
        labels = np.load(Path(folder, "labels.npy"))

    assert len(set(labels)) == 4
    assert len(set(zip(truth, labels, strict=True))) == 4


if __name__ == "__main__":
    main(sys.argv[1])
