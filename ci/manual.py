#!/usr/bin/env python3
"""Follows the manual's pages as a reader would, each in an empty folder.

    ci/manual.py --rust                  the tutorial in Rust, and then "Going public"
    ci/manual.py --bin FOLDER [PAGE…]    the other pages, with the `roomlog` that is in FOLDER

- A block that comes straight after a file's name, as "`game.js`:", is the whole of that file.
- A `diff` block changes the file that was named last.
- `sh` blocks run in one shell. `bash` blocks need something that only the reader has, and do not run.
- A `text` block must be in what the last `sh` block printed, with … for anything.
- Where the reader is to open two tabs, two browsers play.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IN_RUST = [ROOT / "docs/tutorial.md", ROOT / "docs/going-public.md"]
PART = re.compile(
    r"^(?:`(?P<file>\S+\.\w+)`:\n\n)?```(?P<kind>\w*)\n(?P<body>.*?)^```$"
    r"|^Open <(?P<url>\S+)> in two tabs, and play",
    re.MULTILINE | re.DOTALL,
)
MOST_LINES = {"src/game.rs": 40, "src/main.rs": 10}
DONE = "-- the block is done --"


def run(shell: subprocess.Popen[str], commands: str) -> str:
    assert shell.stdin and shell.stdout
    shell.stdin.write(f"{{\n{commands}}} </dev/null 2>&1\necho; echo '{DONE}'\n")
    shell.stdin.flush()
    printed = ""
    for line in shell.stdout:
        if line.strip() == DONE:
            return printed
        printed += line
    sys.exit(f"This failed:\n{commands}It printed:\n{printed}")


def write(folder: Path, name: str, body: str) -> None:
    if body.count("\n") > MOST_LINES.get(name, sys.maxsize):
        sys.exit(f"{name} has more than {MOST_LINES[name]} lines")
    file = folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(body, encoding="utf-8")


def patch(file: Path, diff: str) -> None:
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")

    text = file.read_text(encoding="utf-8")
    if text.count(old) != 1:
        sys.exit(f"{file.name} does not have, just once:\n{old}")
    file.write_text(text.replace(old, new), encoding="utf-8")


def shows(printed: str, expected: str) -> bool:
    pieces = [re.escape(piece) for piece in expected.strip().split("…")]
    pattern = ".*".join(pieces)
    if expected.strip()[-1:].isdigit():
        # It must not match the start of a longer number.
        pattern += r"(?!\d)"
    return re.search(pattern, printed) is not None


def follow(text: str, shell: subprocess.Popen[str]) -> None:
    name = ""
    printed = ""
    # A server that outlived the shell would keep its output open, and a failure would hang.
    run(shell, "trap 'kill 0' EXIT\n")
    for part in PART.finditer(text):
        folder = Path(os.readlink(f"/proc/{shell.pid}/cwd"))
        name = part["file"] or name
        body = part["body"]
        if part["url"]:
            subprocess.run(["node", str(ROOT / "ci/browser/tutorial-js.js"), part["url"]], check=True)
        elif part["kind"] == "diff":
            patch(folder / name, body)
        elif part["file"]:
            write(folder, name, body)
        elif part["kind"] == "sh":
            printed = run(shell, body)
        elif part["kind"] == "text" and not shows(printed, body):
            sys.exit(f"Expected:\n{body}It printed:\n{printed}")


def free_ports(usual: list[str]) -> dict[str, str]:
    """A port that nothing listens on, for each that the manual names."""
    listeners = {port: socket.create_server(("127.0.0.1", 0)) for port in usual}
    ports = {port: str(listener.getsockname()[1]) for port, listener in listeners.items()}
    for listener in listeners.values():
        listener.close()
    return ports


def read(pages: list[Path], binaries: list[str]) -> None:
    """Follows pages one after another, in one folder."""
    ports = free_ports(["7420", "7421", "8000"])
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    text = re.sub("|".join(ports), lambda usual: ports[usual[0]], text)

    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ROOMLOG_")}
    variables = inherited | {
        "PATH": os.pathsep.join([*binaries, os.environ["PATH"]]),
        "ROOMLOG": str(ROOT),
        "ROOMLOG_LISTEN": f"127.0.0.1:{ports['7420']}",
        "CARGO_TARGET_DIR": str(ROOT / "target/outside"),
        "CARGO_PROFILE_DEV_DEBUG": "false",
    }
    print("Following", *(page.name for page in pages), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        pipe = subprocess.PIPE
        shell = subprocess.Popen(
            ["bash", "-e"], cwd=folder, env=variables, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        )
        try:
            follow(text, shell)
        finally:
            # The shell's own group, which has the server if the page broke off.
            os.killpg(shell.pid, signal.SIGKILL)


def other_pages() -> list[Path]:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [page for page in pages if page not in IN_RUST and "```sh\n" in page.read_text(encoding="utf-8")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--rust", action="store_true")
    which.add_argument("--bin", type=Path)
    parser.add_argument("pages", nargs="*", type=Path)
    arguments = parser.parse_args()

    if arguments.rust:
        read(IN_RUST, [])
    else:
        for page in arguments.pages or other_pages():
            read([page], [str(arguments.bin.resolve())])
    print("The pages work as written.")


if __name__ == "__main__":
    main()
