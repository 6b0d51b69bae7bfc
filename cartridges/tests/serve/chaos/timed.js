// The commands that the players send to `document`, and entries that a timer removes.

const decide = (state, edit) => [edit];

export default {
  name: "timed",
  schemaVersion: 1,
  initial: { entries: {} },
  visible: "everyone",

  commands: {
    Set(state, { key, value, expires }, { setTimer }) {
      if (expires) setTimer(key, value, { type: "Remove", key });
      return [{ type: "Set", key, value }];
    },
    Remove: decide,
    Splice: decide,
  },

  events: {
    Set({ entries }, { key, value }) {
      entries[key] = value;
    },
    Remove({ entries }, { key }) {
      if (!(key in entries)) refuse("NoSuchEntry", "there is no such entry");
      delete entries[key];
    },
    Splice({ entries }, { key, insert }) {
      entries[key] = insert + (entries[key] ?? "");
    },
  },
};
