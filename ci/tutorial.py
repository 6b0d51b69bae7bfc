#!/usr/bin/env python3
"""Follows docs/tutorial.md and then docs/going-public.md in a new crate, as a reader would. Given the folder
that `roomlog` is installed in, it follows docs/tutorial-js.md.

A `rust` or `html` block is the whole of the file named last, and a `diff` block changes it. `sh` blocks run
in one shell. A `text` block must be in what the last of those printed, with … for anything. Where
the reader is to open two tabs, two browsers play.
"""

from __future__ import annotations

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PART = re.compile(
    r"^`(?P<file>\S+\.\w+)`:$|^```(?P<kind>\w+)\n(?P<body>.*?)^```$|^Open <(?P<url>\S+)> in two tabs, and play",
    re.MULTILINE | re.DOTALL,
)
MOST_LINES = {"src/game.rs": 40, "src/main.rs": 10}
DONE = "-- the block is done --"


def run(shell: subprocess.Popen[str], commands: str) -> str:
    assert shell.stdin and shell.stdout
    shell.stdin.write(f"{{\n{commands}}} </dev/null\necho; echo '{DONE}'\n")
    shell.stdin.flush()
    printed = ""
    for line in shell.stdout:
        if line.strip() == DONE:
            return printed
        printed += line
    sys.exit(f"The tutorial failed at:\n{commands}It printed:\n{printed}")


def patch(file: Path, diff: str) -> None:
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")

    text = file.read_text()
    if text.count(old) != 1:
        sys.exit(f"{file.name} does not have, just once:\n{old}")
    file.write_text(text.replace(old, new))


def shows(printed: str, expected: str) -> bool:
    pieces = [re.escape(piece) for piece in expected.strip().split("…")]
    # A number at the end must not match the start of a longer one.
    pattern = ".*".join(pieces) + r"(?!\d)"
    return re.search(pattern, printed) is not None


def follow(page: str, crate: Path, shell: subprocess.Popen[str]) -> None:
    name = printed = ""
    # A server that outlived the shell would keep its output open, and a failure would hang.
    run(shell, "trap 'kill 0' EXIT\n")
    for part in PART.finditer(page):
        name = part["file"] or name
        body = part["body"]
        if part["kind"] in ("rust", "html"):
            if body.count("\n") > MOST_LINES.get(name, sys.maxsize):
                sys.exit(f"{name} has more than {MOST_LINES[name]} lines")
            (crate / name).parent.mkdir(exist_ok=True)
            (crate / name).write_text(body, encoding="utf-8")
        elif part["url"]:
            subprocess.run(["node", str(ROOT / "ci/browser/tutorial-js.js"), part["url"]], check=True)
        elif part["kind"] == "diff":
            patch(crate / name, body)
        elif part["kind"] == "sh":
            printed = run(shell, body)
        elif part["kind"] == "text" and not shows(printed, body):
            sys.exit(f"Expected:\n{body}It printed:\n{printed}")


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free, socket.create_server(("127.0.0.1", 0)) as other:
        port, site_port = (str(listener.getsockname()[1]) for listener in (free, other))
    installed = [str(Path(folder).resolve()) for folder in sys.argv[1:]]
    pages = ["tutorial-js.md"] if installed else ["tutorial.md", "going-public.md"]
    page = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in pages)
    page = re.sub("7420|8000", lambda usual: port if usual[0] == "7420" else site_port, page)

    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ROOMLOG_")}
    variables = inherited | {
        "PATH": os.pathsep.join([*installed, os.environ["PATH"]]),
        "ROOMLOG": str(ROOT),
        "ROOMLOG_LISTEN": f"127.0.0.1:{port}",
        "CARGO_TARGET_DIR": str(ROOT / "target/outside"),
        "CARGO_PROFILE_DEV_DEBUG": "false",
    }
    with tempfile.TemporaryDirectory() as folder:
        pipe = subprocess.PIPE
        shell = subprocess.Popen(
            ["bash", "-e"], cwd=folder, env=variables, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        )
        try:
            follow(page, Path(folder, "dice"), shell)
        finally:
            # The shell's own group, which has the server if the tutorial broke off.
            os.killpg(shell.pid, signal.SIGKILL)
    print("The tutorial works as written.")


if __name__ == "__main__":
    main()
