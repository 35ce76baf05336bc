"""Gives the k-mer example a FASTA file, and compares what it prints with a count in plain Python."""

import random
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path


def most_frequent(records: list[str], k: int, how_many: int) -> str:
    windows = (record[i : i + k].upper() for record in records for i in range(len(record) - k + 1))
    counts = Counter(window for window in windows if "N" not in window)
    ranked = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    return "".join(f"{kmer}\t{count}\n" for kmer, count in ranked[:how_many])


def main(program: str) -> None:
    draw = random.Random(1)
    repeat = "".join(draw.choices("ACGT", k=40))
    letters = ("".join(draw.choices("ACGTacgtN", [20] * 8 + [1], k=length)) for length in (9000, 3, 0, 4000))
    records = [f"{repeat}{each}{repeat}" for each in letters]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sequences.fasta")

        def run(contents: str, *arguments: object) -> subprocess.CompletedProcess[str]:
            path.write_text(contents, encoding="utf-8-sig", newline="\r\n")
            return subprocess.run([program, path, *map(str, arguments)], capture_output=True, text=True, check=False)

        fasta = "".join(f">GATTACA {i}\n{textwrap.fill(record, 60)}\n\n" for i, record in enumerate(records))
        for k, how_many in (1, 10), (6, 25), (32, 12):
            assert run(fasta, k, how_many).stdout == most_frequent(records, k, how_many), k
        short = run(">short\nACG\n", 6)
        assert (short.returncode, short.stdout) == (0, "")
        assert "not FASTA" in run("ACGT\n", 2).stderr
        assert "from 1 to 32" in run(fasta, 33).stderr


if __name__ == "__main__":
    main(sys.argv[1])
