"""Prints the library's headers, one chain of them on each line, for a compiler to check that each stands alone.

In a chain, each header includes the one before it, directly or not. So by the time that the compiler reaches a header's
own code, it has seen just what it would have seen for that header alone, and one run checks the whole chain.
"""

import re
from functools import cache
from pathlib import Path

ROOT = Path("include")


@cache
def included_by(header: str) -> frozenset[str]:
    direct = re.findall(r"^#include <(kiln/.+)>", (ROOT / header).read_text(), re.MULTILINE)
    return frozenset(direct).union(*map(included_by, direct))


def main() -> None:
    headers = [path.relative_to(ROOT).as_posix() for path in ROOT.rglob("*.hpp")]
    chains: list[list[str]] = []
    for header in sorted(headers, key=lambda each: (-len(included_by(each)), each)):
        chain = next((each for each in reversed(chains) if header in included_by(each[0])), None)
        if chain is None:
            chains.append([header])
        else:
            chain.insert(0, header)
    for chain in chains:
        print(*(f"-include {header}" for header in chain))


if __name__ == "__main__":
    main()
