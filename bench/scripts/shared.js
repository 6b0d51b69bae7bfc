// `shared` of bench/src/views/games.rs.

/** @type {import("roomlog-client/rules").Rules} */
export default {
  name: "shared",
  schemaVersion: 1,
  initial: { entries: {} },
  commands: {
    Set: (state, command) => ({ type: "Set", ...command }),
  },
  events: {
    Set(state, { key, value }) {
      state.entries[key] = value;
    },
  },
  visible: "everyone",
};
