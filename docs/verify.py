#!/usr/bin/env python3
"""Check the hash chains of a `roomlog export`, as formats.md describes them.

Usage: verify.py [FILE]    (standard input if FILE is absent or -)

Prints each room, its last position and its head hash, with tabs between. Exits 1
at the first bad record, and 2 if the input cannot be read. A chain that was
recomputed or cut short is still a chain: compare the heads with an anchor.
"""

import hashlib
import json
import re
import struct
import sys
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# Numbers in a payload may be too long for Python's int; only their text matters.
SCANNER = json.JSONDecoder(parse_int=str)
PUNCTUATION = re.compile(r"\s*[{:,]\s*")
BEFORE_OBJECT = re.compile(r"\s*[\[,]\s*(?={)")


class Head(NamedTuple):
    position: int = 0
    hash: bytes = bytes(32)
    cartridge: str = ""


def members(line: str) -> dict[str, str]:
    """Each field's source text, since parsing and printing `data` would change it."""
    found: dict[str, str] = {}
    end = 0
    while before := PUNCTUATION.match(line, end):
        name, end = SCANNER.raw_decode(line, before.end())
        colon = PUNCTUATION.match(line, end)
        if not colon or name in found:
            raise ValueError(f"the field {name} is malformed or repeated")
        _, end = SCANNER.raw_decode(line, colon.end())
        found[name] = line[colon.end() : end]
    if line[end:].strip() != "}":
        raise ValueError("not a JSON object")
    return found


def integers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}q", *values)


def texts(*values: str) -> bytes:
    return b"".join(struct.pack(">I", len(v)) + v for v in map(str.encode, values))


def follow(head: Head, record: dict[str, Any], data: str) -> Head:
    """The room's head after `record`, whose payload is `data`."""
    if record["position"] != head.position + 1:
        raise ValueError(f"expected position {head.position + 1}")
    if "checkout" in record:
        kind, version, entities = "roomlog.Checkout", 1, []
        data = '{"to":"' + record["checkout"] + '"'
        if record.get("reason") is not None:
            reason = record["reason"].replace("\\", "\\\\").replace('"', '\\"')
            data += ',"reason":"' + reason + '"'
        data += "}"
    else:
        kind, version, entities = record["type"], record["version"], record["entities"]
    cartridge = record.get("cartridge", head.cartridge)
    branch, seq = map(int, record["at"].split("@"))
    time = datetime.fromisoformat(record["time"].replace("Z", "+00:00"))
    digest = hashlib.sha256(
        head.hash
        + texts(record["room"], cartridge)
        + integers(record["position"], branch, seq)
        + integers((time - EPOCH) // timedelta(microseconds=1))
        + texts(record["actor"], record["command"])
        + bytes.fromhex(record["request"])
        + texts(record.get("cause") or "")
        + integers(record["commit_index"], record["commit_size"])
        + texts(record["cartridge_version"], kind)
        + integers(version, len(entities))
        + texts(*entities, data)
    )
    if digest.hexdigest() != record["hash"]:
        raise ValueError("the hash does not match the record")
    return Head(record["position"], digest.digest(), cartridge)


def check_personal(array: str, data: str) -> None:
    """Texts are outside the chain, and are held to the commitments in `data`."""
    end = 0
    while before := BEFORE_OBJECT.match(array, end):
        text, end = SCANNER.raw_decode(array, before.end())
        if text["commitment"] not in data:
            raise ValueError("the payload does not commit to a personal text")
        if text["salt"] is None and text["value"] is None:
            continue
        value = members(array[before.end() : end])["value"]
        hashed = bytes.fromhex(text["salt"]) + texts(text["subject"], value)
        if hashlib.sha256(hashed).hexdigest() != text["commitment"]:
            raise ValueError("a personal text does not match its commitment")
    if array[end:].strip(" []"):
        raise ValueError("the field personal is malformed")


def verify(lines: Iterable[bytes]) -> int:
    heads: dict[str, Head] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"line {number}"
        try:
            source = members(line.decode("utf-8-sig"))
            data = source.pop("data", "")
            record = {name: json.loads(text) for name, text in source.items()}
            room = record["room"]
            place += f", room {room}, position {record['position']}"
            heads[room] = follow(heads.get(room, Head()), record, data)
            check_personal(source.get("personal", "[]"), data)
        except (KeyError, ValueError, TypeError, AttributeError, struct.error) as error:
            cause = f"no field {error}" if isinstance(error, KeyError) else error
            print(f"{place}: {cause}", file=sys.stderr)
            return 1
    for room, head in sorted(heads.items()):
        print(room, head.position, head.hash.hex(), sep="\t")
    return 0


if __name__ == "__main__":
    path = sys.argv[1] if len(sys.argv) > 1 else "-"
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as export:
            sys.exit(verify(export))
    except OSError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
