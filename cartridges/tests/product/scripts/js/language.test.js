// A test runs in the same kind of interpreter as rules do.

export default {
  "a date's local time is UTC"({ equal }) {
    const noon = new Date(2030, 0, 2, 12);
    equal(noon.toISOString(), "2030-01-02T12:00:00.000Z");
    equal([noon.getHours(), noon.getTimezoneOffset()], [12, 0]);
    equal(Date.parse("2030-01-02T12:00"), noon.getTime());
    equal(new Date(String(noon)).getTime(), noon.getTime());
    equal(new Date("2030-01-02T13:00+01:00") instanceof Date, true);
  },

  "libraries can extend what is frozen"({ equal }) {
    class Own extends Error {
      constructor() {
        super("own");
        this.name = "Own";
      }
    }
    function Old() {}
    Old.prototype.toString = () => "old";
    equal([String(new Own()), String(new Old())], ["Own: own", "old"]);
  },

  "a clone shares what its original shares"({ equal }) {
    const set = new Set();
    const map = new Map([["set", set]]);
    set.add(map);
    const clone = structuredClone({ map, set });
    equal(clone.map.get("set") === clone.set, true);
    equal([clone.set.has(clone.map), clone.map === map], [true, false]);
  },

  "any string is an ordinary key"({ equal }) {
    const counts = {};
    for (const key of ["__proto__", "constructor"]) counts[key] = 1;
    equal(Object.keys(counts), ["__proto__", "constructor"]);
  },

  "nothing that a global leads to can be changed"({ equal }) {
    const seen = new Set();
    const open = [];
    function visit(value, path) {
      if (Object(value) !== value || seen.has(value)) return;
      seen.add(value);
      if (!Object.isFrozen(value)) open.push(path);
      visit(Object.getPrototypeOf(value), `${path}.prototype`);
      for (const key of Reflect.ownKeys(value)) {
        const {
          get,
          set,
          value: member,
        } = Object.getOwnPropertyDescriptor(value, key);
        for (const part of [get, set, member]) {
          visit(part, `${path}.${String(key)}`);
        }
      }
    }
    visit(globalThis, "globalThis");
    visit(Object.prototype.hasOwnProperty, "hasOwnProperty");
    for (const made of [
      [].keys(),
      (function* () {})(),
      new Map().keys().take(1),
    ]) {
      visit(Object.getPrototypeOf(made), String(made));
    }
    equal(
      open.filter((path) => path !== "[object Generator]"),
      [],
    );
  },
};
