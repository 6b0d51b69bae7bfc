import type { Kit, Tests } from "roomlog-client/rules";
import type { Command, Event, State } from "./chess.js";

/** Ann has White, and Bob has Black. */
function after({ given }: Kit<State, Event, Command>, moves: string) {
  const room = given([
    { type: "Sat", player: "ann" },
    { type: "Sat", player: "bob" },
  ]);
  moves.split(" ").forEach((move, ply) => {
    room.when(ply % 2 === 0 ? "ann" : "bob", { type: "Move", move }).accepted();
  });
  return room;
}

const tests: Tests<State, Event, Command> = {
  "only a legal move is taken, and only in turn"(kit) {
    const room = after(kit, "e2e4");
    room.when("ann", { type: "Move", move: "d4" }).refused("NotYourTurn");
    room.when("cy", { type: "Move", move: "e5" }).refused("NotSeated");
    room.when("bob", { type: "Move", move: "e4" }).refused("IllegalMove");
    room.when("bob", { type: "Move", move: "--" }).refused("IllegalMove");
    kit.equal(room.view("cy").moves, ["e4"]);
  },

  "a move is taken back if the opponent allows it"(kit) {
    const room = after(kit, "f3 e5 g4");
    room.when("bob", { type: "AllowTakeBack" }).refused("NotAsked");
    room.when("bob", { type: "AskTakeBack" }).refused("NotYourMove");
    room.when("ann", { type: "AskTakeBack" }).accepted();
    room.when("ann", { type: "AllowTakeBack" }).refused("NotAsked");
    room.when("bob", { type: "AllowTakeBack" }).accepted();
    kit.equal(room.view("ann"), after(kit, "f3 e5").view("ann"));
  },

  "mate ends the game, and counts as a win"(kit) {
    const room = after(kit, "f3 e5 g4 Qh4");
    kit.equal(room.state().result, { winner: "black", by: "checkmate" });
    room.when("bob", { type: "AskTakeBack" }).refused("Over");
    kit.equal(kit.rows("chess_players", room), {
      ann: { player: "ann", games: 1, wins: 0 },
      bob: { player: "bob", games: 1, wins: 1 },
    });
  },

  "a position that stands three times is a draw"(kit) {
    const room = after(kit, "Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1 Ng8");
    kit.equal(room.state().result, { winner: null, by: "repetition" });
  },

  "a player may resign out of turn"(kit) {
    const room = after(kit, "e4");
    room.when("ann", { type: "Resign" }).accepted();
    kit.equal(room.state().result, { winner: "black", by: "resignation" });
  },
};

export default tests;
