// `owned` of bench/src/views/games.rs.

/** @type {import("roomlog-client/rules").Rules} */
export default {
  name: "owned",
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
  visible: {
    entries: {
      each: {
        fields: {
          owner: "everyone",
          x: "everyone",
          y: "everyone",
          secret: (secret, viewer, { parent }) => parent.owner === viewer.actor,
        },
      },
    },
  },
};
