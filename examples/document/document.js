// The stock `document` cartridge as a script: a map of keys to JSON values.

const KEY = { type: "string" };
const COUNT = { type: "integer", minimum: 0 };

/** @param {Record<string, object>} properties */
const allRequired = (properties) => ({
  properties,
  required: Object.keys(properties),
});

const SCHEMAS = {
  Set: allRequired({ key: KEY, value: {} }),
  Remove: allRequired({ key: KEY }),
  Splice: allRequired({
    key: KEY,
    at: COUNT,
    delete: COUNT,
    insert: { type: "string" },
  }),
};

/**
 * @typedef {{ entries: Record<string, unknown> }} State
 * @typedef {{ type: "Set", key: string, value: unknown }
 *   | { type: "Remove", key: string }
 *   | { type: "Splice", key: string, at: number, delete: number, insert: string }} Edit
 */

/**
 * Reading the entry makes it a premise, so an edit made offline cannot land on text that its author
 * never saw.
 * @param {import("roomlog-client/rules").Frozen<State>} state
 * @param {Edit} edit
 */
function decide(state, edit) {
  JSON.stringify(state.entries[edit.key]);
  return [edit];
}

/**
 * A string's index goes by UTF-16 units, and an edit's by code points.
 * @param {string} text
 * @param {number} start The index to count from.
 * @param {number} points
 */
function indexAfter(text, start, points) {
  let end = start;
  for (let left = points; left > 0;) {
    const passed = text.slice(end, end + left);
    end += left;
    // Each pair takes one unit more.
    left = passed.match(/[\ud800-\udbff]/g)?.length ?? 0;
  }
  return end;
}

/** @type {import("roomlog-client/rules").Rules<State, Edit, Edit>} */
export default {
  name: "document",
  schemaVersion: 1,
  initial: { entries: {} },
  visible: "everyone",

  commands: {
    Set: { schema: SCHEMAS.Set, decide },
    Remove: { schema: SCHEMAS.Remove, decide },
    Splice: { schema: SCHEMAS.Splice, decide },
  },

  events: {
    Set: {
      schema: SCHEMAS.Set,
      apply({ entries }, { key, value }) {
        entries[key] = value;
      },
    },
    Remove: {
      schema: SCHEMAS.Remove,
      apply({ entries }, { key }) {
        if (!(key in entries)) {
          refuse("NoSuchEntry", "there is no entry with that key");
        }
        delete entries[key];
      },
    },
    Splice: {
      schema: SCHEMAS.Splice,
      apply({ entries }, edit) {
        const text = edit.key in entries ? entries[edit.key] : "";
        if (typeof text !== "string") {
          refuse("NotText", "only a string can be spliced");
        }

        const start = indexAfter(text, 0, edit.at);
        const end = indexAfter(text, start, edit.delete);
        if (end > text.length) refuse("OutOfRange", "the edit is out of range");
        entries[edit.key] =
          text.slice(0, start) + edit.insert + text.slice(end);
      },
    },
  },

  document: (state, name, caller) =>
    name.startsWith("gm.") && !caller.isGm ? "no" : "write",
};
