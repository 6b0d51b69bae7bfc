// The part of the game in game.rs that needs no fog and no personal text.

export default {
  name: "attic",
  version: "1.0.0",
  schemaVersion: 1,
  initial: { digest: 0, plot: 0 },
  visible: { digest: "everyone", plot: "gm" },

  commands: {
    Add(state, { id, events }, { roll }) {
      return Array.from({ length: events }, () => ({
        type: "Added",
        id,
        roll: roll(20),
      }));
    },

    AddLater(state, { id, after_ms }, { roll, setTimer }) {
      setTimer(id, after_ms, { type: "Add", id: `${id} later`, events: 1 });
      return [{ type: "Added", id, roll: roll(20) }];
    },

    Scheme: (state, { id, plot }) => [{ type: "Schemed", id, plot }],
  },

  events: {
    Added(state, { id, roll }) {
      const values = [...id].map((letter) => letter.charCodeAt(0));
      for (const value of [...values, roll]) {
        state.digest = (state.digest * 1003 + value) % 1_000_000_007;
      }
    },

    Schemed(state, { plot }) {
      state.plot = plot;
    },
  },
};
