"""Gives check.py and extract.py a small manual with one mistake at a time."""

import tempfile
import unittest
from pathlib import Path

from check import faults_in
from extract import files_for

FILES = {
    "README.md": "# Title\n| [Page](docs/page.md) |\n",
    "examples/a.py": "def f():\n    one()\n\n    two()\n    three()\n",
    "include/kiln/a.hpp": 'void known() { fail("shapes {} and {} "\n    "differ"); }\n',
    "tests/system/docs/a.cpp": '#include "page/set-up.inc"\n',
    "tests/reader.py": 'run("docs/page.md")\n',
}


class Manual(unittest.TestCase):
    def with_page(self, text: str) -> Path:
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, contents in (FILES | {"docs/page.md": f"# A page\n\n{text}\n"}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(contents, "utf-8")
        return root

    def test_what_is_right_passes(self) -> None:
        root = self.with_page(
            "<!-- from examples/a.py -->\n```python\none()\ntwo()\n```\n"
            "<!-- run by tests/reader.py -->\n```sh\nmake\n```\n"
            "[Here](#a-page), [there](../README.md#title) and `kiln::known`\n\n"
            "| Message | kiln |\n|---|---|\n| `shapes … and … differ` | `known(a)` |"
        )
        self.assertEqual(faults_in(root), [])

    def test_each_mistake_is_found(self) -> None:
        for text, fault in {
            "```sh\nmake\n```": "page.md:4: no test covers",
            "```\nint x;\n```": "no test covers",
            "```c++\nint x;\n```": "not fenced",
            "<!-- not run: too hard -->\n```sh\nmake\n```": "names no test",
            "<!-- from examples/gone.py -->\n```python\none()\n```": "names no test",
            "<!-- from examples/a.py -->\n```python\none()\nthree()\n```": "are not in",
            "<!-- run by examples/a.py -->\n```sh\nmake\n```": "does not read",
            "[Gone](gone.md)": "leads nowhere",
            "[Gone](page.md#gone)": "leads nowhere",
            "| Message |\n|---|\n| `shapes … agree` |": "no message",
            "| kiln |\n|---|\n| `unknown(a)` |": "is named unknown",
            "`kiln::unknown`": "is named unknown",
        }.items():
            with self.subTest(text):
                self.assertIn(fault, "".join(faults_in(self.with_page(text))))

    def test_a_block_that_no_test_sets_up_runs_as_it_stands(self) -> None:
        root = self.with_page(
            "```cpp\n#include <list>\nfirst();  // prints 1\n```\n## Set-up\n```cpp\nsecond();\n```\n"
            "```cpp\nthird();\n```\n\n```text\n3\n```"
        )
        files = files_for(root)
        self.assertRegex(files["plain_blocks.cpp"], r"(?s)<list>.*TEST_CASE.*page/a-page\.inc.*page/set-up-2\.inc")
        self.assertNotIn("page/set-up.inc", files["plain_blocks.cpp"])
        self.assertIn('check(R"page(1\n)page")', files["page/a-page.inc"])
        self.assertIn('check(R"page(3\n)page")', files["page/set-up-2.inc"])


if __name__ == "__main__":
    unittest.main()
