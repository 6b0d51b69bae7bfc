// What a script is given: `refuse`, `console` and `structuredClone`, a command's context, and a viewer.

/** @typedef {import("./tools.js").Tools} Tools */

/** The language looks for these on any object. */
const OPTIONAL_MEMBERS = ["toJSON", "then"];

/**
 * Makes it an error to read a member that a caller or a viewer lacks. Two mistyped names would both
 * be undefined, and so equal, which could show a secret. Their own members never reach the proxy.
 */
const personPrototype = Object.create(
  new Proxy(
    {},
    {
      get(plain, key, person) {
        const isUsual =
          typeof key === "symbol" ||
          key in plain ||
          OPTIONAL_MEMBERS.includes(key);
        if (isUsual) return Reflect.get(plain, key, person);

        const members = Object.keys(person).join(", ");
        throw new TypeError(`there is no member '${key}', only ${members}`);
      },
    },
  ),
);

/** @param {object} members */
function asPerson(members) {
  return Object.setPrototypeOf(members, personPrototype);
}

/** @param {Tools} tools */
export default function (tools) {
  class Refusal extends Error {}

  /**
   * @param {unknown} code
   * @param {unknown} [message]
   */
  function refuse(code, message) {
    const refusal = new Refusal(String(message ?? code));
    const name = message === undefined ? "Refused" : String(code);
    throw Object.assign(refusal, { code: name });
  }

  Object.assign(globalThis, {
    refuse,
    console: makeConsole(tools),
    structuredClone: (/** @type {unknown} */ value) => copy(value, new Map()),
  });
  Object.assign(tools, {
    refusalPrototype: Refusal.prototype,
    personPrototype,
    caller: asPerson,
    context: makeContext(tools),
    viewer: asPerson(makeViewer(tools)),
    stored: makeStored(tools),
    command,
    describe: (/** @type {any} */ module) => describe(module, tools),
  });
}

/**
 * Its type is not enumerable, so that `{ type: "Moved", ...command }` keeps its own.
 * @param {object} fields
 * @param {string} type
 */
function command(fields, type) {
  return Object.defineProperty(fields, "type", { value: type });
}

/** @param {Tools} tools */
function makeContext({ host }) {
  /** @param {number} sides */
  const roll = (sides) => host("roll", sides);
  return {
    get caller() {
      return asPerson(host("caller"));
    },
    get now() {
      return host("now");
    },
    roll,
    /** @param {unknown[]} items */
    shuffle(items) {
      const shuffled = [...items];
      for (let last = shuffled.length - 1; last > 0; last -= 1) {
        const other = roll(last + 1) - 1;
        [shuffled[last], shuffled[other]] = [shuffled[other], shuffled[last]];
      }
      return shuffled;
    },
    choose: (/** @type {unknown[]} */ items) =>
      items.length > 0 ? items[roll(items.length) - 1] : undefined,
    emit: host.bind(null, "emit"),
    setTimer: host.bind(null, "setTimer"),
    cancelTimer: host.bind(null, "cancelTimer"),
    defer: host.bind(null, "defer"),
    personal: host.bind(null, "personal"),
    savepoint: host.bind(null, "savepoint"),
    takeBack: host.bind(null, "takeBack"),
  };
}

/**
 * The host notes what is asked, so that viewers who cannot differ share one view.
 * @param {Tools} tools
 */
function makeViewer({ host }) {
  return {
    get actor() {
      return host("actor");
    },
    get role() {
      return host("isGm") ? "gm" : "player";
    },
    get isGm() {
      return host("isGm");
    },
    get connected() {
      return host("connected");
    },
  };
}

/**
 * The version of the rules that an event was stored under.
 * @param {Tools} tools
 */
function makeStored({ host }) {
  return {
    get major() {
      return host("major");
    },
    get minor() {
      return host("minor");
    },
    get patch() {
      return host("patch");
    },
  };
}

/** @param {Tools} tools */
function makeConsole({ log }) {
  /** @param {unknown} value */
  function show(value) {
    const isData = typeof value === "object" && !(value instanceof Error);
    return isData ? JSON.stringify(value) : String(value);
  }

  /** @param {unknown[]} values */
  const write = (...values) => log(values.map(show).join(" ").toWellFormed());
  return { log: write, debug: write, info: write, warn: write, error: write };
}

/**
 * @param {any} value
 * @param {Map<unknown, unknown>} copies
 * @returns {any}
 */
function copy(value, copies) {
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value);
  if (ArrayBuffer.isView(value)) return /** @type {any} */ (value).slice();

  const inner = (/** @type {unknown} */ part) => copy(part, copies);
  if (value instanceof Map) {
    const map = new Map();
    copies.set(value, map);
    for (const [key, item] of value) map.set(inner(key), inner(item));
    return map;
  }
  if (value instanceof Set) {
    const set = new Set();
    copies.set(value, set);
    for (const item of value) set.add(inner(item));
    return set;
  }

  /** @type {any} */
  const made = Array.isArray(value) ? new Array(value.length) : {};
  copies.set(value, made);
  for (const key of Object.keys(value)) made[key] = inner(value[key]);
  return made;
}

/**
 * Freezes a module's exports. Gives the functions in its default one, and the rest of that as data.
 * @param {any} module
 * @param {Tools} tools
 */
function describe(module, { deepFreeze }) {
  /** @type {Function[]} */
  const functions = [];

  /**
   * @param {any} value
   * @param {unknown} owner
   * @returns {unknown}
   */
  function shapeOf(value, owner) {
    if (typeof value === "function") {
      const number = functions.push(value.bind(owner)) - 1;
      return { $function: number, line: value.lineNumber ?? 1 };
    }
    if (Array.isArray(value)) return value.map((item) => shapeOf(item, value));
    if (typeof value !== "object" || value === null) return value;

    const prototype = Object.getPrototypeOf(value);
    if (prototype !== null && prototype !== Object.prototype) return value;
    const members = Object.entries(value);
    // It would be left out, and a mistyped audience would become the default one.
    for (const [key, member] of members) {
      if (member === undefined) throw new TypeError(`'${key}' is undefined`);
    }
    return Object.fromEntries(
      members.map(([key, member]) => [key, shapeOf(member, value)]),
    );
  }

  const shape = shapeOf(module.default, undefined);
  Object.values(module).forEach(deepFreeze);
  return { functions, shape };
}
