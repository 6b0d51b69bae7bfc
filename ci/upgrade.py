#!/usr/bin/env python3
"""Upgrades a database from 0.1.0 while clients play, as docs/upgrading.md says, and checks that nothing is lost.

    ci/with-postgres ci/upgrade.py "$(ci/build-released)" target/release/roomlog

It runs on SQLite, and then on the empty PostgreSQL database that ROOMLOG_TEST_DATABASE_URL names.
"""

from __future__ import annotations

import collections
import http.client
import itertools
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ROOMS = [f"room-{number}" for number in range(8)]
PATIENCE_SECONDS = 90

#: Acknowledged in each stage, before the next begins.
COMMANDS_A_STAGE = 300


def require(holds: object, problem: str) -> None:
    if not holds:
        raise SystemExit(f"failed: {problem}")


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        require(time.monotonic() < deadline, f"it never happened that {what}")
        time.sleep(0.05)


class Binary:
    """A version of roomlog, pointed at the database."""

    def __init__(self, path: str, database: str, scratch: Path, cleanup: ExitStack) -> None:
        self.command = [path, "--db", database, "--json"]
        self.environment = os.environ | {"ROOMLOG_SECRET": "a secret that lasts only as long as this script"}
        self.log = scratch / "hosts.log"
        self.cleanup = cleanup

    def attempt(self, arguments: str) -> subprocess.CompletedProcess[str]:
        command = self.command + arguments.split()
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)

    def run(self, arguments: str) -> list[Any]:
        done = self.attempt(arguments)
        require(done.returncode == 0, f"{arguments} exited {done.returncode}: {done.stdout} {done.stderr}")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def serve(self, arguments: str = "", address: str = "127.0.0.1:0") -> Host:
        command = self.command + f"serve --listen {address} --lease 2s --snapshot-every 20 {arguments}".split()
        with self.log.open("a") as log:
            process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, stderr=log, text=True)
        self.cleanup.callback(process.kill)
        assert process.stdout
        return Host(process, json.loads(process.stdout.readline())["listening"])


class Host:
    def __init__(self, process: subprocess.Popen[str], url: str) -> None:
        self.process = process
        self.url = url

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


def request(method: str, url: str, headers: dict[str, str], body: object = None) -> Any:
    """The answer if it is a success, and else None. It follows a few redirects to other hosts."""
    for _ in range(4):
        address = urllib.parse.urlsplit(url)
        with closing(http.client.HTTPConnection(address.netloc, timeout=5)) as connection:
            try:
                connection.request(method, address.path, json.dumps(body), headers)
                response = connection.getresponse()
                answer = response.read()
            except (OSError, http.client.HTTPException):
                return None
        if response.status != http.HTTPStatus.TEMPORARY_REDIRECT:
            return json.loads(answer) if response.status < http.HTTPStatus.MULTIPLE_CHOICES else None
        url = response.headers["Location"]
    return None


class Players:
    """One for each room. Each sends a command to any of `hosts`, again and again, until it is acknowledged."""

    def __init__(self, token: str, host: Host) -> None:
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.hosts = [host]
        #: The address that each room's command was answered with.
        self.acknowledged: dict[tuple[str, str], str] = {}
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.play, args=[room], daemon=True) for room in ROOMS]

    def create(self, host: Host, room: str, cartridge: str) -> Any:
        return request("PUT", f"{host.url}/v1/rooms/{room}", self.headers, {"cartridge": cartridge})

    def send(self, host: Host, room: str, key: str, command: object = None) -> Any:
        body = {"command": command or {"type": "Set", "key": key[-1], "value": key}}
        return request("POST", f"{host.url}/v1/rooms/{room}/commands", self.headers | {"Idempotency-Key": key}, body)

    def play(self, room: str) -> None:
        for key in map("k{}".format, itertools.count()):
            while not (answer := self.send(random.choice(self.hosts), room, key)):
                time.sleep(0.05)
            self.acknowledged[room, key] = answer["at"]
            if self.stopping.wait(0.02):
                return

    def go_on(self, stage: str) -> None:
        """Waits until every room has been played for a while."""
        def counts() -> collections.Counter[str]:
            return collections.Counter(room for room, _ in list(self.acknowledged))

        before = counts()
        each = COMMANDS_A_STAGE // len(ROOMS)
        wait_until(f"play went on: {stage}", lambda: all(counts()[room] >= before[room] + each for room in ROOMS))
        print(f"  {stage}: {len(self.acknowledged)} commands so far", flush=True)

    def stop(self) -> None:
        self.stopping.set()
        wait_until("the last commands were answered", lambda: not any(one.is_alive() for one in self.threads))


def contents(database: str) -> list[str]:
    """Every row of every table."""
    if "://" not in database:
        with closing(sqlite3.connect(database)) as connection:
            return sorted(connection.iterdump())

    def query(statement: str) -> list[str]:
        return subprocess.check_output(["psql", "-qAtX", database, "-c", statement], text=True).splitlines()

    tables = query("SELECT tablename FROM pg_tables WHERE tablename LIKE 'roomlog%'")
    return sorted(f"{table} {row}" for table in tables for row in query(f"SELECT t FROM {table} t"))


def set_a_timer(players: Players, host: Host) -> None:
    require(players.create(host, "table", "tabletop"), "the table was not created")
    lines = (ROOT / "cartridges/src/tabletop/showcase.jsonl").read_text(encoding="utf-8").splitlines()
    showcase = [line for line in lines if json.loads(line)["type"] not in ("SetTitle", "AddDoor")]
    timed = {"type": "AddCondition", "target": "ogre", "condition": "prone", "seconds": 3}
    for number, command in enumerate([*map(json.loads, showcase), timed]):
        require(players.send(host, "table", f"k{number}", command), f"{command} was refused")


def check_shut_out(old: Binary, old_host: Host, players: Players, database: str) -> None:
    """No other process may be running."""
    before = contents(database)
    require(not players.create(old_host, "late", "document"), "0.1.0 created a room")
    for room in [ROOMS[0], "table"]:
        require(not players.send(old_host, room, "late", {"type": "Say", "text": "late"}), "0.1.0 stored a command")
    require(not players.send(old_host, ROOMS[1], "late"), "0.1.0 stored a command")
    require(old_host.process.poll() is None, "0.1.0 has stopped, so this shows nothing")
    old_host.stop()
    changed = set(before) ^ set(contents(database))
    require(not changed, f"0.1.0 wrote {changed}")
    require("upgrade" in old.attempt("state room-0").stderr, "0.1.0 still starts")


def check_history(new: Binary, players: Players) -> None:
    records = new.run("export")
    stored = [((line["room"], line["command"]), line["at"]) for line in records if line["room"] in ROOMS]
    require(sorted(stored) == sorted(players.acknowledged.items()), "a command was lost or doubled")

    host = new.serve()
    for (room, key), at in list(players.acknowledged.items())[::7]:
        require((players.send(host, room, key) or {}).get("at") == at, f"{room} answered {key} otherwise")
    host.stop()

    new.run("projections run --until-idle")
    totals = new.run("projections query actors")
    for name in ["activity", "actors"]:
        new.run(f"projections rebuild {name}")
    require(new.run("projections query actors") == totals, "the totals differ from their rebuild")
    require(sum(row["events"] for row in totals) == len(records), f"the totals are wrong: {totals}")


def upgrade(old: Binary, new: Binary, database: str, scratch: Path) -> None:
    old_host = old.serve()
    players = Players(old.run("token --actor gm --role gm")[0]["token"], old_host)
    for room in ROOMS:
        require(players.create(old_host, room, "document"), f"{room} was not created")
    for thread in players.threads:
        thread.start()
    players.go_on("0.1.0 alone")
    old.run(f"audit anchor --out {scratch}/anchor")

    for command in ["export", "state room-0", "audit verify", "audit events --actor gm", "snapshots plan --all"]:
        new.run(command)
    require(new.run("upgrade")[0]["pending"] == ["migration", "finish"], "a command that reads has migrated")

    new.run("snapshots schedule --release next --all")
    new.run("snapshots work --until-idle")
    new.run(f"snapshots compare --all --with {old.command[0]}")
    new.run("snapshots gate --all")
    players.go_on("migrated, pre-generated and gated")

    new_host = new.serve("--seal-after 0s")
    players.hosts = [old_host, new_host]
    players.go_on("both serving")
    players.hosts = [new_host]
    old_host.stop()
    players.go_on("the new version alone")

    # In its place, so that its rooms seem to have the owner that they had.
    new_host.stop()
    old_host = old.serve(address=new_host.url.removeprefix("http://"))
    players.hosts = [old_host]
    players.go_on("rolled back")
    old.run(f"audit verify --anchor {scratch}/anchor")

    new_host = new.serve("--seal-after 0s")
    players.hosts = [old_host, new_host]
    players.go_on("forward again")
    set_a_timer(players, old_host)
    require(new.run("upgrade --finish")[0]["finished"], "the upgrade is not finished")
    # Those who are waiting for the old host give up on it.
    players.hosts = [new_host]
    players.go_on("finished, with 0.1.0 still running")
    players.stop()
    wait_until("the timer of 0.1.0 fired", lambda: "TimerFired" in new.attempt("export --room table").stdout)

    new_host.stop()
    check_shut_out(old, old_host, players, database)
    new.run("compact")
    new.run(f"audit verify --anchor {scratch}/anchor")
    check_history(new, players)


def main() -> None:
    paths = sys.argv[1:]
    require(len(paths) == 2, __doc__)
    for name, url in [("SQLite", None), ("PostgreSQL", os.environ["ROOMLOG_TEST_DATABASE_URL"])]:
        print(name)
        with ExitStack() as cleanup:
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            database = url or str(scratch / "game.db")
            old, new = (Binary(path, database, scratch, cleanup) for path in paths)
            try:
                upgrade(old, new, database, scratch)
            except SystemExit:
                print(old.log.read_text(encoding="utf-8")[-6000:], file=sys.stderr)
                raise
    print("Nothing was lost or doubled.")


if __name__ == "__main__":
    main()
