"""Finds Rust in the manual that no compiled file has, since that could be wrong unnoticed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

RUST = re.compile(r"^```rust\S*\n(.*?)^```", re.MULTILINE | re.DOTALL)

#: A line that stands for lines left out.
GAP = re.compile(r"^ *// ….*$", re.MULTILINE)

#: ci/manual.py builds what these show.
FOLLOWED = ("tutorial.md", "going-public.md")

SOURCES = ("examples/*/src/**/*.rs", "cartridges/src/**/*.rs", "cartridges/tests/**/*.rs")


def squeeze(code: str) -> str:
    """An excerpt may be indented otherwise than its source."""
    return " ".join(code.split())


def has_in_order(source: str, pieces: list[str]) -> bool:
    end = 0
    for piece in pieces:
        start = source.find(piece, end)
        if start < 0:
            return False
        end = start + len(piece)
    return True


def faults(root: Path) -> Iterator[str]:
    files = [file for pattern in SOURCES for file in root.glob(pattern)]
    sources = [squeeze(file.read_text(encoding="utf-8")) for file in files]
    for page in sorted([*root.glob("README.md"), *root.glob("docs/*.md")]):
        if page.name in FOLLOWED:
            continue
        text = page.read_text(encoding="utf-8")
        for block in RUST.finditer(text):
            pieces = [squeeze(piece) for piece in GAP.split(block[1])]
            if not any(has_in_order(source, pieces) for source in sources):
                line = text.count("\n", 0, block.start()) + 1
                yield f"{page.relative_to(root)}:{line}: no compiled file has this code"
