// The game of bench/src/game.rs.

/** @type {import("roomlog-client/rules").Rules} */
export default {
  name: "game",
  schemaVersion: 1,
  initial: { pieces: {}, actions: 0 },
  visible: "everyone",
  commands: {
    Acted: (state, command) => ({ type: "Acted", ...command }),
  },
  events: {
    Acted(state, { piece, to, damage }) {
      const before = state.pieces[piece]?.hit_points ?? 0;
      state.pieces[piece] = { x: to[0], y: to[1], hit_points: before - damage };
      state.actions += 1;
    },
  },
};
