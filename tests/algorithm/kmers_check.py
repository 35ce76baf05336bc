"""Gives the k-mer example a FASTA file, and compares what it prints with a count in plain Python."""

import gzip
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

        def run(contents: str | bytes, *arguments: object) -> subprocess.CompletedProcess[str]:
            if isinstance(contents, str):
                contents = contents.replace("\n", "\r\n").encode("utf-8-sig")
            path.write_bytes(contents)
            return subprocess.run([program, path, *map(str, arguments)], capture_output=True, text=True, check=False)

        fasta = "".join(f">GATTACA {i}\n{textwrap.fill(record, 60)}\n\n" for i, record in enumerate(records))
        for k, how_many in (1, 10), (6, 25), (32, 12):
            assert run(fasta, k, how_many).stdout == most_frequent(records, k, how_many), k
        short = run(">short\nACG\n", 6)
        assert (short.returncode, short.stdout) == (0, "")
        assert "no record has 6" in short.stderr

        expected = most_frequent(["ACGT", "GGGG"], 3, 10)
        for joined in b">a\nACGT>b cat\nGGGG\n", b">a\rAC\rGT\r>b cat\rGGGG", b">a\nACGT\xef\xbb\xbf>b\nGGGG":
            assert run(joined, 3).stdout == expected, joined
        assert run(">a\nACGu\n>b\nGGGG\n", 3).stdout == expected.replace("T", "U")

        refusals: dict[str, str | bytes] = {
            "not FASTA": "ACGT\n",
            "is empty": b"",
            "FASTQ": "@read\nACGT\n+\nIIII\n",
            "gzip": gzip.compress(b">a\nACGT\n"),
            "UTF-16": ">a\nACGT\n".encode("utf-16"),
            "line 3: 'E'": ">protein\nMAG\nCATE\n",
        }
        for message, contents in refusals.items():
            refused = run(contents, 2)
            assert (refused.returncode, message in refused.stderr) == (1, True), refused
        assert "from 1 to 32" in run(fasta, 33).stderr


if __name__ == "__main__":
    main(sys.argv[1])
