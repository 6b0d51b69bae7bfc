// examples/chess, built by its own script against the packed client's types.

import assert from "node:assert/strict";
import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import WebSocket from "ws";
import { Lobby, Room } from "../../client/src/client.js";
import { BACKENDS, deployment, inRepository, until } from "./harness.js";
import { project } from "./site.js";

const GAMES = [
  {
    name: "Morphy's Opera Game, 1858",
    moves: `e4 e5 Nf3 d6 d4 Bg4 dxe5 Bxf3 Qxf3 dxe5 Bc4 Nf6 Qb3 Qe7 Nc3 c6 Bg5 b5 Nxb5 cxb5 Bxb5+ Nbd7
      O-O-O Rd8 Rxd7 Rxd7 Rd1 Qe6 Bxd7+ Nxd7 Qb8+ Nxb8 Rd8#`,
    board: "1n1Rkb1r/p4ppp/4q3/4p1B1/4P3/8/PPP2PPP/2K5",
    winner: "white",
  },
  {
    name: "the Immortal Game, 1851",
    moves: `e4 e5 f4 exf4 Bc4 Qh4+ Kf1 b5 Bxb5 Nf6 Nf3 Qh6 d3 Nh5 Nh4 Qg5 Nf5 c6 g4 Nf6 Rg1 cxb5 h4 Qg6
      h5 Qg5 Qf3 Ng8 Bxf4 Qf6 Nc3 Bc5 Nd5 Qxb2 Bd6 Bxg1 e5 Qxa1+ Ke2 Na6 Nxg7+ Kd8 Qf6+ Nxf6 Be7#`,
    board: "r1bk3r/p2pBpNp/n4n2/1p1NP2P/6P1/3P4/P1P1K3/q5b1",
    winner: "white",
  },
  {
    name: "Fool's Mate",
    moves: "f3 e5 g4 Qh4#",
    board: "rnb1kbnr/pppp1ppp/8/4p3/6Pq/5P2/PPPPP2P/RNBQKBNR",
    winner: "black",
  },
];

/** Gives the example's folder, once it is built. */
function build(t) {
  const { folder, run } = project(t, ["chess.js"]);
  const filter = (path) => !/\/(node_modules|dist)$/.test(path);
  cpSync(inRepository("examples/chess"), folder, { recursive: true, filter });
  run(["npm", "run", "build"]);
  return { folder, run, script: join(folder, "dist/chess.js") };
}

/** Seats Ann as White and Bob as Black. */
async function sitDown(t, roomlog, host) {
  const tokens = ["ann", "bob"].map((actor) => roomlog.token(actor, "player"));
  const [white, black] = tokens.map((token) => new Lobby(host, "chess", token));
  const name = await white.create({ type: "Sit" });
  await black.join(name, { type: "Sit" });

  const views = [];
  const game = { views };
  const statuses = [];
  const seats = tokens.map((token, seat) => {
    const listener = {
      view: (view) => (views[seat] = view),
      status: (status) => (statuses[seat] = status),
    };
    return new Room(host, name, token, listener, { WebSocket });
  });
  t.after(() => seats.forEach((seat) => seat.close()));
  game.until = (status) =>
    until(() => String(statuses) === `${status},${status}`);
  await game.until("live");

  game.send = async (ply, command) => {
    const { refused } = await seats[ply % 2].send(command);
    assert.equal(refused, undefined, JSON.stringify(command));
  };
  game.play = async (moves, from = 0) => {
    for (let ply = from; ply < moves.length; ply += 1) {
      await until(() => views[ply % 2].moves.length === ply);
      await game.send(ply, { type: "Move", move: moves[ply] });
    }
  };
  return game;
}

test("its types check, and its own tests pass", (t) => {
  const { folder, run } = build(t);
  run(["npm", "run", "check"]);
  const tests = join(folder, "dist/chess.test.js");
  assert.match(deployment(t).run("test", tests), /5 passed/);

  const wrong = `import chess from "./chess.js";
    const copy: typeof chess = { ...chess, admit: (state) => (state.moves.push("e4"), "play") };`;
  writeFileSync(join(folder, "wrong.ts"), wrong);
  assert.throws(() => run(["npm", "run", "check"]), /'push' does not exist/);
});

for (const backend of BACKENDS) {
  test(`well-known games end in mate, through a take-back and a crash, on ${backend}`, async (t) => {
    const roomlog = deployment(t, { backend });
    const flags = ["--rules", build(t).script, "--only-rules"];
    const host = await roomlog.serve({ flags });

    const games = [];
    for (const known of GAMES) {
      const game = await sitDown(t, roomlog, host);
      const moves = known.moves.split(/\s+/);
      const half = moves.length >> 1;
      await game.play([...moves.slice(0, half), "a3 a6".split(" ")[half % 2]]);
      await game.send(half, { type: "AskTakeBack" });
      games.push({ known, game, moves, half });
    }

    await roomlog.crash();
    for (const { game } of games) await game.until("offline");
    await roomlog.serve({ flags, port: new URL(host).port });

    for (const { known, game, moves, half } of games) {
      await game.until("live");
      await game.send(half + 1, { type: "AllowTakeBack" });
      await game.play(moves, half);
      await until(() => game.views[0].result);

      const { fen, result, moves: played } = game.views[0];
      assert.deepEqual(played, moves, known.name);
      assert.equal(fen.split(" ")[0], known.board, known.name);
      assert.deepEqual(result, { winner: known.winner, by: "checkmate" });
    }

    const table = `${host}/v1/lookups/chess_players?index=wins&descending=true`;
    const headers = {
      Authorization: `Bearer ${roomlog.token("cy", "player")}`,
    };
    const wins = async () => {
      const { rows = [] } = await (await fetch(table, { headers })).json();
      return rows.map(({ player, wins }) => `${player} ${wins}`).join(", ");
    };
    await until(async () => (await wins()) === "ann 2, bob 1");
  });
}

test("the gate stops a release whose fold has changed", async (t) => {
  const { folder, run, script } = build(t);
  const roomlog = deployment(t);
  const host = await roomlog.serve({ flags: ["--rules", script] });
  const game = await sitDown(t, roomlog, host);
  await game.play(GAMES[2].moves.split(" "));
  await roomlog.retire(host);

  const old = join(folder, "old.js");
  renameSync(script, old);
  const source = join(folder, "chess.ts");
  const first = readFileSync(source, "utf8");
  const ask = (words) =>
    roomlog.ask({ ROOMLOG_RULES: script }, ...words.split(" "));

  function release(schemaVersion, moveAsKept) {
    const changed = first
      .replace("schemaVersion: 1", `schemaVersion: ${schemaVersion}`)
      .replace("state.moves.push(san)", `state.moves.push(${moveAsKept})`);
    writeFileSync(source, changed);
    run(["npm", "run", "build"]);
    ask(`snapshots schedule --all --release v${schemaVersion}`);
    ask("snapshots work --until-idle");
    const compared = ask(`snapshots compare --all --with ${old}`);
    return { compared, gate: ask("snapshots gate --all") };
  }

  const changed = release(2, `san.replace("#", "++")`);
  assert.match(JSON.stringify(changed.compared), /\/moves/);
  assert.equal(changed.gate.go, false);

  const same = release(3, "`${san}`");
  assert.equal(same.gate.go, true);
});
