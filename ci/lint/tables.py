"""Finds SQL on a table outside the crate that owns it, and reads of records outside the read path."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

#: The tables of each crate, by its folder. An index goes with its table.
TABLES = {
    "event-store": "partitions rooms records segments sealed_commands sealed_actors feed leases workers "
    "personal erasures blobs diagnostics documents document_updates document_hosts",
    "snapshotter": "snapshots releases release_rooms findings",
    "projections": "builds rows checkpoints cursors undo part_changes parts combiners fold_undo",
}
OWNERS = {f"roomlog_{table}": crate for crate, tables in TABLES.items() for table in tables.split()}

#: The SQL views are made at run time, so no migration names them.
VIEW_PREFIXES = ("roomlog_view_", "roomlog_kept_")
VIEW_OWNER = "projections"

#: It defines every table, so it may name any.
MIGRATIONS = "migrations"

RECORDS = ("roomlog_records", "roomlog_segments")
READ_PATH = "event-store/src/read/"
#: The append, which also looks for its command's id, and the restore.
WRITE_PATH = "event-store/src/write/"
#: They may list the tables and delete from them.
DELETION = ("event-store/src/room_rows.rs", "event-store/src/residue.rs")

CREATE_TABLE = re.compile(r"CREATE\s+TABLE\s+(?:IF NOT EXISTS\s+)?(\w+)")
CREATE_INDEX = re.compile(r"CREATE\s+(?:UNIQUE\s+)?INDEX\s+(?:[A-Z]+\s+)*?(\w+)\s+ON\s+(\w+)")
NAME = re.compile(r"\broomlog_\w+")
LISTS_OR_DELETES = re.compile(r'"roomlog_\w+",|DELETE FROM roomlog_\w+')


def schema(root: Path) -> dict[str, str]:
    """The name of each table and index that the migrations make, with that of its table."""
    table_of: dict[str, str] = {}
    for path in sorted(root.glob(f"{MIGRATIONS}/sql/*.sql")):
        sql = re.sub(r"--.*", "", path.read_text(encoding="utf-8"))
        for table in CREATE_TABLE.findall(sql):
            table_of[table] = table
        for index, table in CREATE_INDEX.findall(sql):
            table_of[index] = table
    return table_of


def crates(root: Path) -> Iterator[Path]:
    """The published ones. The benchmarks and the simulation tamper with tables on purpose."""
    for manifest in sorted([*root.glob("*/Cargo.toml"), *root.glob("*/*/Cargo.toml")]):
        is_published = "publish = false" not in manifest.read_text(encoding="utf-8")
        if is_published and manifest.parent != root / MIGRATIONS:
            yield manifest.parent


def table_named(name: str, table_of: dict[str, str]) -> str | None:
    """A name that ends in `_` is completed at run time, as in `roomlog_rows_by_{slot}`."""
    if name.endswith("_"):
        return next((table for known, table in table_of.items() if known.startswith(name)), None)
    return table_of.get(name)


def line_faults(crate: str, file: str, line: str, table_of: dict[str, str]) -> Iterator[str]:
    if file in DELETION:
        line = LISTS_OR_DELETES.sub(lambda found: "" if any(name in found[0] for name in RECORDS) else found[0], line)
    for name in NAME.findall(line):
        table = table_named(name, table_of)
        owner = VIEW_OWNER if name.startswith(VIEW_PREFIXES) else OWNERS.get(table or "")
        if owner is not None and owner != crate:
            yield f"{name} belongs to {owner}"
        elif table in RECORDS and not file.startswith((READ_PATH, WRITE_PATH)):
            yield f"{name} is read only in {READ_PATH}"


def faults(root: Path) -> Iterator[str]:
    table_of = schema(root)
    tables = set(table_of.values())
    for table in sorted(tables - OWNERS.keys()):
        yield f"{table} has no owner"
    for table in sorted(OWNERS.keys() - tables):
        yield f"{table} has an owner, but no migration makes it"

    for folder in crates(root):
        crate = folder.relative_to(root).as_posix()
        for path in sorted([*folder.glob("src/**/*.rs"), *folder.glob("src/**/*.sql")]):
            file = path.relative_to(root).as_posix()
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                for fault in line_faults(crate, file, line, table_of):
                    yield f"{file}:{number}: {fault}"
