"""Finds the links, headings and paths that the manual names and the repository lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)

#: The folders whose paths the manual quotes.
OURS = "app|audit|bench|cartridges|core|sdk|ci|docs|event-store|migrations|projections|room-host|schemas|snapshotter"


def anchors(page: Path) -> set[str]:
    prose = FENCED.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(root: Path) -> Iterator[str]:
    for page in sorted([*root.glob("*.md"), *root.glob("docs/**/*.md")]):
        text = page.read_text(encoding="utf-8")
        name = page.relative_to(root)
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", text)):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{name}: {link} leads nowhere"
        for path in re.findall(rf"(?:`|^)((?:{OURS})/[\w./-]*)", text, re.MULTILINE):
            if not (root / path).exists():
                yield f"{name}: {path} does not exist"
