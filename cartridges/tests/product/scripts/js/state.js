/* global operate */

export default {
  name: "operations",
  schemaVersion: 1,
  initial: { data: {}, seen: [] },
  events: {
    Ran(state, { seed, isRefused }) {
      state.seen = operate(state.data, seed);
      if (isRefused) refuse("Undone", "none of that happened");
    },
  },
  commands: {
    Run: (state, command) => ({ type: "Ran", ...command }),
  },
  visible: "everyone",
};
