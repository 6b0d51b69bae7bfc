#!/usr/bin/env python3
"""Checks the decision records' links, writes their index, or lists a record's dependants."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "docs" / "decisions"
INDEX = "README.md"
FORWARD = {
    "Supersedes": "Superseded-by",
    "Amends": "Amended-by",
    "Depends-on": "Depended-on-by",
    "interacts-with": "interacts-with",
}
REVERSE = FORWARD | {reverse: forward for forward, reverse in FORWARD.items()}
LINK = re.compile(r"- (?P<kind>\S+) \[(?P<target>\d+)\]\([^)]+\)(?:: (?P<what>.*\S))?")

PREAMBLE = """\
# Decisions

The decisions in force. `ci/lint/decisions.py --write` generates this page, and CI checks it.

| link | reverse | says | obliges |
|---|---|---|---|
| Supersedes | Superseded-by | this replaces that whole | marking that one Superseded |
| Amends | Amended-by | this changes a part of that | reading the two together |
| Depends-on | Depended-on-by | a result claimed here rests on a mechanism decided there | naming what it rests on, and confirming that it still holds before that record is revised |
| interacts-with | interacts-with | the two are worth reading side by side | nothing, so never use it for a dependency |

Each link is written at both ends. Before you revise record N, `ci/lint/decisions.py --dependants N` lists what to
confirm. No lint can know that the dependencies are complete: one that nobody wrote down is found only by reading.

| | decision | status | links |
|---|---|---|---|
"""


@dataclass(frozen=True)
class Link:
    kind: str
    target: int
    what: str | None


@dataclass(frozen=True)
class Record:
    number: int
    file: str
    title: str
    status: str
    links: list[Link]
    #: Lines under "Links" that are not one.
    unreadable: list[str]


def read_record(path: Path) -> Record:
    text = path.read_text(encoding="utf-8-sig")
    status = re.search(r"^Status: (.*\S)", text, re.MULTILINE)

    _, _, section = text.partition("\n## Links")
    lines = [line.rstrip() for line in section.splitlines() if line.strip()]
    links = []
    unreadable = []
    # A line that is written twice counts once.
    for line in dict.fromkeys(lines):
        if link := LINK.fullmatch(line):
            links.append(Link(link["kind"], int(link["target"]), link["what"]))
        else:
            unreadable.append(line)

    return Record(
        number=int(path.name.partition("-")[0]),
        file=path.name,
        title=text.partition("\n")[0].removeprefix("# "),
        status=status[1] if status else "",
        links=links,
        unreadable=unreadable,
    )


def read(folder: Path) -> dict[int, Record]:
    records = {}
    for path in sorted(folder.glob("[0-9]*.md")):
        record = read_record(path)
        if record.number in records:
            sys.exit(f"{path.name}: another record has that number")
        records[record.number] = record
    return records


def index_row(record: Record) -> str:
    links = []
    for link in record.links:
        what = f" ({link.what})" if link.what else ""
        links.append(f"{link.kind} {link.target}{what}")

    title = f"[{record.title}]({record.file})"
    return f"| {record.number} | {title} | {record.status} | {'; '.join(links)} |\n"


def index(records: dict[int, Record]) -> str:
    return PREAMBLE + "".join(map(index_row, records.values()))


def link_faults(record: Record, records: dict[int, Record]) -> Iterator[str]:
    for line in record.unreadable:
        yield f"{line!r} is not a link"

    for link in record.links:
        if link.kind not in REVERSE or link.target not in records:
            yield f"{link.kind} {link.target} is of no known type, or leads to no record"
            continue
        back = [other.kind for other in records[link.target].links if other.target == record.number]
        if REVERSE[link.kind] not in back:
            has = f"has {', '.join(back)}" if back else "has no link back"
            needed = f"{REVERSE[link.kind]} {record.number}"
            yield f"{link.kind} {link.target} needs {needed} there, which {has}"
        if link.kind == "Depends-on" and not link.what:
            yield f"Depends-on {link.target} does not name what it depends on"


def status_faults(record: Record, written_index: str) -> Iterator[str]:
    status, _, condition = record.status.partition(": ")
    superseded = any(link.kind == "Superseded-by" for link in record.links)
    if status not in (["Superseded"] if superseded else ["Accepted", "Conditional"]):
        yield f"the status {status!r} is unknown, or does not fit its links"
    row = next((line for line in written_index.splitlines() if f"]({record.file})" in line), "")
    if status == "Conditional" and not (condition and condition in row):
        yield "its condition is not in the index"


def faults(folder: Path) -> Iterator[str]:
    records = read(folder)
    written = (folder / INDEX).read_text(encoding="utf-8")
    for record in records.values():
        for fault in (*link_faults(record, records), *status_faults(record, written)):
            yield f"{record.file}: {fault}"
    if written != index(records):
        yield f"{INDEX} is out of date: run this with --write"


def dependants(records: dict[int, Record], number: int) -> Iterator[str]:
    for record in records.values():
        for link in record.links:
            if (link.kind, link.target) == ("Depends-on", number):
                yield f"{record.number}. {record.title}: relies on {link.what}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="generate the index first")
    parser.add_argument("--dependants", type=int, metavar="N", help="list what to confirm before revising record N")
    arguments = parser.parse_args()
    records = read(FOLDER)

    if arguments.dependants is not None:
        if arguments.dependants not in records:
            parser.error(f"there is no record {arguments.dependants}")
        listed = "\n".join(dependants(records, arguments.dependants))
        print(listed or "No record says that it depends on that one.")
        return 0
    if arguments.write:
        (FOLDER / INDEX).write_text(index(records), encoding="utf-8")
    found = list(faults(FOLDER))
    sys.stderr.writelines(f"{fault}\n" for fault in found)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
