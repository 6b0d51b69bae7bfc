"""Finds dependencies that run against the architecture."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

#: All that each crate may depend on, of our own crates and of those that do I/O.
ALLOWED = {
    "roomlog-derive": "",
    "roomlog-macros": "",
    "roomlog-schemas": "roomlog-derive",
    "roomlog-core": "roomlog-schemas",
    "roomlog-sdk": "roomlog-core roomlog-macros roomlog-schemas",
    "roomlog-script": "roomlog-core roomlog-schemas",
    "roomlog-migrations": "",
    "roomlog-event-store": "roomlog-core roomlog-migrations sqlx tokio",
    "roomlog-projections": "roomlog-core roomlog-event-store roomlog-sdk sqlx tokio",
    "roomlog-snapshotter": "roomlog-core roomlog-event-store sqlx tokio",
    "roomlog-room-host": "roomlog-core roomlog-event-store roomlog-sdk roomlog-snapshotter tokio",
    "roomlog-audit": "roomlog-core roomlog-event-store tokio",
    "roomlog": "roomlog-audit roomlog-core roomlog-event-store roomlog-projections roomlog-room-host "
    "roomlog-schemas roomlog-script roomlog-sdk roomlog-snapshotter axum hyper tokio ureq",
    "roomlog-cartridges": "roomlog",
}
IO = {"sqlx", "axum", "hyper", "tokio", "ureq"}

#: They have sqlx to name their rows, and reach the database through the store.
ROWS_ONLY = {"roomlog-projections", "roomlog-snapshotter"}

#: Any use of sqlx but that derive and its attributes.
MORE_THAN_ROWS = re.compile(r"(?<!#\[)\bsqlx\b(?!::FromRow\b)")


def other_uses_of_sqlx(crate: Path) -> Iterator[str]:
    for path in sorted(crate.glob("src/**/*.rs")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            code, _, _comment = line.partition("//")
            if MORE_THAN_ROWS.search(code):
                yield f"{path.relative_to(crate)}:{number}"


def faults(packages: list[dict[str, Any]]) -> Iterator[str]:
    """`packages` are the workspace's, as `cargo metadata` gives them."""
    watched = IO | {package["name"] for package in packages}
    for package in packages:
        is_published = package["publish"] != []
        if not is_published:
            continue

        dependencies = package["dependencies"]
        needs = {dependency["name"] for dependency in dependencies if dependency["kind"] != "dev"}
        allowed = set(ALLOWED.get(package["name"], "").split())
        for name in sorted((needs & watched) - allowed):
            yield f"{package['name']} must not depend on {name}"
        if package["name"] in ROWS_ONLY:
            for place in other_uses_of_sqlx(Path(package["manifest_path"]).parent):
                yield f"{package['name']} may use sqlx only for FromRow: {place}"
