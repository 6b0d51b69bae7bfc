// Chess for two. chess.js knows the moves; this file has the seats, take-backs and results.

import { Chess, DEFAULT_POSITION } from "chess.js";
import type { Frozen, Rules, Savepoint } from "roomlog-client/rules";

type Side = "white" | "black";
type Result = { winner: Side | null; by: string };

export interface State {
  /** White's, then Black's. */
  players: string[];
  fen: string;
  moves: string[];
  /** How often each position has stood. */
  seen: Record<string, number>;
  beforeLastMove: Savepoint | null;
  isTakeBackAsked: boolean;
  result: Result | null;
}

export type Command =
  | { type: "Sit" }
  | { type: "Move"; move: string }
  | { type: "AskTakeBack" }
  | { type: "AllowTakeBack" }
  | { type: "Resign" };

export type Event =
  | { type: "Sat"; player: string }
  | { type: "Moved"; san: string; before: Savepoint | null }
  | { type: "TakeBackAsked" }
  | { type: "Ended"; result: Result; players: readonly string[] };

const other = (side: Side): Side => (side === "white" ? "black" : "white");

const toMove = (state: Frozen<State>): Side =>
  state.moves.length % 2 === 0 ? "white" : "black";

/** A FEN without its two counts of moves. */
const positionOf = (fen: string) => fen.split(" ").slice(0, 4).join(" ");

/** Refuses anyone who is not playing a game that is under way. */
function sideOf(state: Frozen<State>, actor: string): Side {
  if (!state.players.includes(actor)) refuse("NotSeated", "You are watching.");
  if (state.players.length < 2) refuse("Waiting", "Wait for an opponent.");
  if (state.result) refuse("Over", "The game is over.");
  return state.players[0] === actor ? "white" : "black";
}

/** Gives a move such as `e2e4` or `Nf3` in standard notation, if it is legal. */
function notate(fen: string, move: string): string | undefined {
  try {
    const { san } = new Chess(fen).move(move);
    // The library lets a side pass, for analysis.
    return san === "--" ? undefined : san;
  } catch {
    return undefined;
  }
}

function resultOf(state: Frozen<State>): Result | undefined {
  const board = new Chess(state.fen);
  const draw = (by: string) => ({ winner: null, by });
  if (board.isCheckmate()) {
    return { winner: other(toMove(state)), by: "checkmate" };
  }
  if (board.isStalemate()) return draw("stalemate");
  if (board.isInsufficientMaterial()) return draw("insufficient material");
  if (board.isDrawByFiftyMoves()) return draw("the fifty-move rule");
  if (state.seen[positionOf(state.fen)] >= 3) return draw("repetition");
  return undefined;
}

const chess: Rules<State, Event, Command> = {
  name: "chess",
  version: "1.0.0",
  schemaVersion: 1,
  initial: {
    players: [],
    fen: DEFAULT_POSITION,
    moves: [],
    seen: { [positionOf(DEFAULT_POSITION)]: 1 },
    beforeLastMove: null,
    isTakeBackAsked: false,
    result: null,
  },

  commands: {
    Sit(state, _, { caller }) {
      if (state.players.includes(caller.actor)) {
        refuse("Seated", "You have a seat already.");
      }
      if (state.players.length === 2) refuse("Full", "Both seats are taken.");
      return { type: "Sat", player: caller.actor };
    },

    Move: {
      schema: {
        properties: { move: { type: "string", maxLength: 10 } },
        required: ["move"],
      },
      decide(state, { move }, { caller, emit, savepoint }) {
        if (sideOf(state, caller.actor) !== toMove(state)) {
          refuse("NotYourTurn", "It is not your move.");
        }
        const san = notate(state.fen, move);
        if (!san) refuse("IllegalMove", "That move is not legal.");

        const after = emit({ type: "Moved", san, before: savepoint() });
        const result = resultOf(after);
        return result && { type: "Ended", result, players: state.players };
      },
    },

    AskTakeBack(state, _, { caller }) {
      const hasMovedLast = sideOf(state, caller.actor) !== toMove(state);
      if (!hasMovedLast || !state.beforeLastMove) {
        refuse("NotYourMove", "The last move was not yours.");
      }
      if (state.isTakeBackAsked) refuse("Asked", "You have asked already.");
      return { type: "TakeBackAsked" };
    },

    // To decline, make a move.
    AllowTakeBack(state, _, { caller, takeBack }) {
      const isOpponent = sideOf(state, caller.actor) === toMove(state);
      if (!isOpponent || !state.isTakeBackAsked || !state.beforeLastMove) {
        refuse("NotAsked", "Your opponent has not asked for that.");
      }
      takeBack(state.beforeLastMove);
    },

    Resign(state, _, { caller }) {
      const winner = other(sideOf(state, caller.actor));
      const result = { winner, by: "resignation" };
      return { type: "Ended", result, players: state.players };
    },
  },

  events: {
    Sat(state, { player }) {
      state.players.push(player);
    },

    Moved(state, { san, before }) {
      const board = new Chess(state.fen);
      board.move(san);
      state.fen = board.fen();
      state.moves.push(san);
      state.beforeLastMove = before;
      state.isTakeBackAsked = false;

      const position = positionOf(state.fen);
      state.seen[position] = (state.seen[position] ?? 0) + 1;
    },

    TakeBackAsked(state) {
      state.isTakeBackAsked = true;
    },

    Ended(state, { result }) {
      state.result = result;
    },
  },

  visible: {
    players: "everyone",
    fen: "everyone",
    moves: "everyone",
    isTakeBackAsked: "everyone",
    result: "everyone",
  },

  lobby: {
    create: ["Sit"],
    join: ["Sit"],
    listing: (state) => state.players.length === 1 && { seats: 1 },
  },
  admit: (state, { actor }) =>
    state.players.includes(actor) ? "play" : "watch",

  readModels: {
    chess_scores: {
      row: { player: "string", won: "integer" },
      events: {
        Ended(rows, { result, players: [white, black] }) {
          rows.white = {
            player: white,
            won: Number(result.winner === "white"),
          };
          rows.black = {
            player: black,
            won: Number(result.winner === "black"),
          };
        },
      },
    },
    chess_players: {
      of: "chess_scores",
      row: { player: "string", games: "integer", wins: "integer" },
      totals: { player: "key", games: "sum", wins: "sum" },
      indexes: ["wins"],
      public: true,
      parts: ({ player, won }) => ({ player, games: 1, wins: won }),
    },
  },
};

export default chess;
