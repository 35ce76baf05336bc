"""Runs an example that draws, and checks the PNG file that it leaves: picture_check.py PROGRAM."""

import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(sys.argv[1:], cwd=folder, check=True)
    (picture,) = Path(folder).glob("*.png")
    data = picture.read_bytes()

assert data[:8] == b"\x89PNG\r\n\x1a\n"
chunks, at = {}, 8
while at < len(data):
    end = at + 8 + int.from_bytes(data[at : at + 4])
    assert zlib.crc32(data[at + 4 : end]) == int.from_bytes(data[end : end + 4])
    chunks[data[at + 4 : at + 8]] = data[at + 8 : end]
    at = end + 4
assert list(chunks) == [b"IHDR", b"PLTE", b"IDAT", b"IEND"] and len(chunks[b"PLTE"]) == 3 * 256

width, height, *form = struct.unpack(">II5B", chunks[b"IHDR"])
rows = zlib.decompress(chunks[b"IDAT"])
assert form == [8, 3, 0, 0, 0] and len(rows) == height * (width + 1) and not any(rows[:: width + 1])
assert len(set(rows)) > 100, "the picture has few shades"
