#!/usr/bin/env python3
"""Check the hash chains of a `roomlog export`, as formats.md describes them.

Usage: verify.py [FILE] [--anchor ANCHOR]    (standard input if FILE is absent or -)

Prints each room, its last position and its head hash, with tabs between. Exits 1
at the first bad record, and 2 if an input cannot be read.

A chain that was recomputed or cut short is still a chain. With an anchor, it also
exits 1 unless the export has every room of the anchor as the anchor saw it. It
prints the anchor's digest on standard error, and does not check its signature.
"""

import argparse
import hashlib
import json
import re
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

TIME = re.compile(r"(-?\d+)-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(?:\.(\d{1,6}))?Z")
DAYS_IN_400_YEARS = 146_097
# Numbers in a payload may be too long for Python's int; only their text matters.
SCANNER = json.JSONDecoder(parse_int=str)
PUNCTUATION = re.compile(r"\s*[{:,]\s*")
BEFORE_OBJECT = re.compile(r"\s*[\[,]\s*(?={)")


class Head(NamedTuple):
    position: int = 0
    hash: bytes = bytes(32)
    cartridge: str = ""


class Text(NamedTuple):
    commitment: str
    position: int
    subject: str
    is_erased: bool


@dataclass
class AnchoredRoom:
    """What an anchor says of a room, and what the export has shown of it."""

    hashes: dict[int, str]
    texts: dict[str, Any]  # Empty if the anchor did not see them.
    erased: dict[str, str] = field(default_factory=dict)
    found_texts: list[Text] = field(default_factory=list)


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
    encoded = map(str.encode, values)
    return b"".join(struct.pack(">I", len(text)) + text for text in encoded)


def microseconds(time: str) -> int:
    """Since 1970. Python's dates start at the year 1, but the calendar repeats."""
    parts = TIME.fullmatch(time)
    if not parts:
        raise ValueError("the time is malformed")
    year, month, day, hour, minute, second = map(int, parts.groups()[:6])
    cycles, year = divmod(year - 2000, 400)
    days = (date(2000 + year, month, day) - date(1970, 1, 1)).days
    days += cycles * DAYS_IN_400_YEARS
    seconds = ((days * 24 + hour) * 60 + minute) * 60 + second
    return seconds * 1_000_000 + int((parts[7] or "").ljust(6, "0"))


def follow(head: Head, record: dict[str, Any], data: str) -> Head:
    """The room's head after `record`, whose payload is `data`."""
    if record["position"] != head.position + 1:
        raise ValueError(f"expected position {head.position + 1}")
    if "checkout" in record:
        kind = "roomlog.Checkout"
        version = 1
        entities = []
        data = '{"to":"' + record["checkout"] + '"'
        if record.get("reason") is not None:
            reason = record["reason"].replace("\\", "\\\\").replace('"', '\\"')
            data += ',"reason":"' + reason + '"'
        data += "}"
    else:
        kind = record["type"]
        version = record["version"]
        entities = record["entities"]

    cartridge = record.get("cartridge", head.cartridge)
    branch, seq = map(int, record["at"].split("@"))
    digest = hashlib.sha256(
        head.hash
        + texts(record["room"], cartridge)
        + integers(record["position"], branch, seq)
        + integers(microseconds(record["time"]))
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


def personal_texts(array: str, data: str, position: int) -> list[Text]:
    """Texts are outside the chain, and are held to the commitments in `data`."""
    found = []
    end = 0
    while before := BEFORE_OBJECT.match(array, end):
        text, end = SCANNER.raw_decode(array, before.end())
        if text["commitment"] not in data:
            raise ValueError("the payload does not commit to a personal text")
        is_erased = text["salt"] is None and text["value"] is None
        found.append(Text(text["commitment"], position, text["subject"], is_erased))
        if is_erased:
            continue
        value = members(array[before.end() : end])["value"]
        hashed = bytes.fromhex(text["salt"]) + texts(text["subject"], value)
        if hashlib.sha256(hashed).hexdigest() != text["commitment"]:
            raise ValueError("a personal text does not match its commitment")
    if array[end:].strip(" []"):
        raise ValueError("the field personal is malformed")
    return found


def read_anchor(path: str) -> dict[str, AnchoredRoom]:
    with open(path, encoding="utf-8-sig", newline="\n") as file:
        *lines, trailer = filter(None, (line.strip(" \t\r\n") for line in file))
    digest = hashlib.sha256("".join(line + "\n" for line in lines).encode())
    if digest.hexdigest() != json.loads(trailer)["digest"]:
        raise ValueError("its lines do not match its digest")
    header, *entries = map(json.loads, lines)
    if header["format"] != "roomlog-anchor" or header["format_version"] > 2:
        raise ValueError("it is not an anchor of a known format")
    print(f"the anchor's digest is {digest.hexdigest()}", file=sys.stderr)

    rooms = {}
    for entry in entries:
        if entry.get("deleted"):
            continue
        if "room" in entry:
            hashes = {entry["position"]: entry["hash"]}
            rooms[entry["room"]] = AnchoredRoom(hashes, entry.get("texts") or {})
        elif earlier := entry.get("earlier"):
            rooms[earlier["room"]].hashes[earlier["position"]] = earlier["hash"]
        elif erased := entry.get("erased"):
            rooms[erased["room"]].erased[erased["subject"]] = erased["digest"]
    return rooms


def digest_of(found: Iterable[Text]) -> str:
    lines = (
        f"{text.commitment} {text.position} {text.subject}\n" for text in sorted(found)
    )
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def check_end(anchored: AnchoredRoom, head: Head) -> None:
    """Holds a room to the anchor, once the export has been read."""
    if head.position == 0 < max(anchored.hashes):
        raise ValueError("the anchor has it, but the export does not")
    if head.position < max(anchored.hashes):
        raise ValueError(f"the anchor has it up to position {max(anchored.hashes)}")
    if not anchored.texts:
        return
    last = anchored.texts["position"]
    found = [text for text in anchored.found_texts if text.position <= last]
    if digest_of(found) != anchored.texts["digest"]:
        raise ValueError("the personal texts are not those that the anchor saw")
    erased: dict[str, list[Text]] = {}
    for text in found:
        if text.is_erased:
            erased.setdefault(text.subject, []).append(text)
    for subject in sorted({*erased, *anchored.erased}):
        if digest_of(erased.get(subject, [])) != anchored.erased.get(subject):
            raise ValueError(
                f"other texts of {subject!r} are null than the anchor saw. An export "
                "does not record erasures: use `audit verify`, or a later anchor"
            )


def verify(lines: Iterable[bytes], anchor: dict[str, AnchoredRoom]) -> int:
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
            head = follow(heads.get(room, Head()), record, data)
            heads[room] = head
            found = personal_texts(source.get("personal", "[]"), data, head.position)
            if anchored := anchor.get(room):
                anchored.found_texts += found
                if anchored.hashes.get(head.position) not in (None, head.hash.hex()):
                    raise ValueError("the hash is not the anchor's")
        except (KeyError, ValueError, TypeError, AttributeError, struct.error) as error:
            cause = f"no field {error}" if isinstance(error, KeyError) else error
            print(f"{place}: {cause}", file=sys.stderr)
            return 1
    for room, anchored in anchor.items():
        try:
            check_end(anchored, heads.get(room, Head()))
        except ValueError as error:
            print(f"room {room}: {error}", file=sys.stderr)
            return 1
    for room, head in sorted(heads.items()):
        print(room, head.position, head.hash.hex(), sep="\t")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Check a roomlog export.")
    parser.add_argument("file", nargs="?", default="-")
    parser.add_argument("--anchor")
    arguments = parser.parse_args()
    try:
        anchor = read_anchor(arguments.anchor) if arguments.anchor is not None else {}
    except (OSError, KeyError, ValueError, TypeError, AttributeError) as error:
        print(f"the anchor cannot be read: {error}", file=sys.stderr)
        return 2
    try:
        path = arguments.file
        with sys.stdin.buffer if path == "-" else open(path, "rb") as export:
            return verify(export, anchor)
    except OSError as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
