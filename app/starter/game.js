// Players take turns to roll a die. The first to reach the target wins.

const TARGET = 20;
const SEATS = 2;

export default {
  name: "NAME_OF_THE_GAME",
  version: "1.0.0",
  // Raise this when `initial` changes, or old events come to mean something else.
  schemaVersion: 1,

  initial: { players: [], scores: {}, turn: 0, lastRoll: null, winner: null },

  // Commands are what players ask for. Each one refuses, or returns events.
  commands: {
    Join(state, command, { caller }) {
      if (state.players.includes(caller.actor)) {
        refuse("Seated", "You have a seat already.");
      }
      if (state.players.length === SEATS) refuse("Full", "The table is full.");
      return [{ type: "Joined", player: caller.actor }];
    },

    Roll(state, command, { caller, roll }) {
      if (state.players.length < SEATS) {
        refuse("Waiting", "Wait for another player.");
      }
      if (state.winner !== null) refuse("Over", "The game is over.");
      if (state.players[state.turn] !== caller.actor) {
        refuse("NotYourTurn", "It is not your turn.");
      }
      return [{ type: "Rolled", player: caller.actor, pips: roll(6) }];
    },
  },

  // Events are what has happened. They are stored for good, and only they change the state.
  // With a schema, `roomlog schema check` notices if an event's fields change.
  events: {
    Joined: {
      schema: {
        properties: { player: { type: "string" } },
        required: ["player"],
      },
      apply(state, { player }) {
        state.players.push(player);
        state.scores[player] = 0;
      },
    },

    Rolled: {
      schema: {
        properties: { player: { type: "string" }, pips: { type: "integer" } },
        required: ["player", "pips"],
      },
      apply(state, { player, pips }) {
        state.scores[player] += pips;
        state.lastRoll = { player, pips };
        state.turn = (state.turn + 1) % SEATS;
        if (state.scores[player] >= TARGET) state.winner = player;
      },
    },
  },

  // Who sees what. A field that is not here is hidden.
  visible: {
    players: "everyone",
    scores: { each: "owner" },
    turn: "everyone",
    winner: "everyone",
    lastRoll: (roll, viewer) => roll?.player === viewer.actor,
  },

  // How guests find a game, and who may be in one.
  lobby: {
    create: ["Join"],
    join: ["Join"],
    listing: (state) =>
      state.players.length < SEATS && { players: state.players.length },
  },
  admit: (state, visitor) =>
    state.players.includes(visitor.actor) ? "play" : "no",
};
