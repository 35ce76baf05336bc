"""Makes C++ of the manual's code blocks: extract.py FOLDER.

Each block becomes FOLDER/PAGE/HEADING.inc, which also checks what the block prints. A test that has to set a block up
includes that file. The other blocks of each page go, in order, into one test case of FOLDER/plain_blocks.cpp.
"""

import re
import sys
from itertools import groupby
from pathlib import Path

from pages import ROOT, Block, blocks_in


def statements_of(block: Block) -> str:
    code = f'#line {block.line} "{block.page}"\n{block.code}'
    if not block.output:
        return code
    watch = f"output_of_line_{block.line}"
    return f'test::printed {watch};\n{code}{watch}.check(R"page({block.output})page");\n'


def case_of(page: str, blocks: list[Block]) -> str:
    """Each block has a scope inside that of the one before, whose names it can use or hide."""
    opened = "".join(f'{{\n#include "{block.name}.inc"\n' for block in blocks)
    wait = "CHECK_NOTHROW(kiln::context::current().synchronize());\n"
    return f'TEST_CASE("manual: {page}", "[docs]") {opened}{wait}{"}" * len(blocks)}\n'


def files_for(root: Path) -> dict[str, str]:
    blocks = [block for block in blocks_in(root) if block.language == "cpp" and not block.note]
    tests = "".join(test.read_text("utf-8") for test in root.glob("tests/system/docs/*.cpp"))
    set_up = re.findall(r'^#include "(.*)\.inc"', tests, re.MULTILINE)
    plain = [block for block in blocks if block.name not in set_up]

    includes = [line for block in plain for line in re.findall(r"^#include <.*?>", block.code, re.MULTILINE)]
    cases = [case_of(page, list(own)) for page, own in groupby(plain, lambda block: block.page.name)]
    files = {f"{block.name}.inc": statements_of(block) for block in blocks}
    return files | {"plain_blocks.cpp": "\n".join(['#include "system/docs/printed.hpp"', *includes, *cases])}


def write(files: dict[str, str], folder: Path) -> None:
    for stale in folder.glob("*/*.inc"):
        stale.unlink()
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(contents, "utf-8")


if __name__ == "__main__":
    write(files_for(ROOT), Path(sys.argv[1]))
