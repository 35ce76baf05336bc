"""Reads the README and the pages of docs/."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FENCE = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?( *)```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: Path
    line: int  # of the first line of code
    name: str  # "arrays/views", and "arrays/views-2" for the second block under that heading
    language: str
    code: str
    note: str  # the HTML comment above it, which says what tests it
    output: str  # what the page says that it prints

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def pages_in(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def prose_of(text: str) -> str:
    return FENCE.sub("", text)


def anchors_in(text: str) -> list[str]:
    """Each heading as a link spells it."""
    headings = re.findall(r"^#+ (.*)", prose_of(text), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def blocks_of(page: Path) -> list[Block]:
    """A `text` block right after another is not listed: it is that one's output."""
    text = page.read_text("utf-8")
    blocks: list[Block] = []
    seen: Counter[str] = Counter()
    last_end = 0
    for fence in FENCE.finditer(text):
        note, _, language, code = fence.groups("")
        if language == "text" and blocks and not text[last_end : fence.start()].strip():
            blocks[-1].output += code
        else:
            name = f"{page.stem}/{anchors_in(text[: fence.start()])[-1]}"
            seen[name] += 1
            name += f"-{seen[name]}" if seen[name] > 1 else ""
            output = "".join(re.findall(r"// prints (.*\n)", code))
            blocks.append(Block(page, text.count("\n", 0, fence.start(4)) + 1, name, language, code, note, output))
        last_end = fence.end()
    return blocks


def blocks_in(root: Path) -> list[Block]:
    return [block for page in pages_in(root) for block in blocks_of(page)]
