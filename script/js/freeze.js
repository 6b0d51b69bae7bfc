// Freezes all that calls share, so that one room cannot reach another through it.

/** @typedef {import("./tools.js").Tools} Tools */

/** @param {Tools} tools */
export default function (tools) {
  // Then `counts["__proto__"]` is a key like any other.
  Reflect.deleteProperty(Object.prototype, "__proto__");

  // Their setters work on a frozen `Error` too.
  Object.defineProperties(Error, {
    prepareStackTrace: { value: undefined },
    // The meter sees an overflow of the stack only if its backtrace is too long for a small block.
    stackTraceLimit: { value: 64 },
  });

  allowOverriding(
    Object.prototype,
    Object.getOwnPropertyNames(Object.prototype),
  );
  allowOverriding(Function.prototype, ["constructor", "toString"]);
  allowOverriding(Array.prototype, ["toString"]);
  for (const kind of [Error, RangeError, SyntaxError, TypeError]) {
    allowOverriding(kind.prototype, ["constructor", "message", "name"]);
  }
  allowOverriding(Error.prototype, ["toString"]);

  tools.deepFreeze = deepFreeze;
  deepFreeze([globalThis, hiddenPrototypes(), ...Object.values(tools)]);
}

/**
 * Assigning to an object fails if its prototype has a frozen property of that name, as in
 * `this.name = "MyError"`. With a setter there, it works.
 * @param {any} prototype
 * @param {string[]} names
 */
function allowOverriding(prototype, names) {
  const define = Object.defineProperty;
  for (const name of names) {
    const usual = prototype[name];
    define(prototype, name, {
      get: () => usual,
      set(value) {
        define(this, name, {
          value,
          writable: true,
          enumerable: true,
          configurable: true,
        });
      },
    });
    behindGetters.push(usual);
  }
}

/**
 * Values that `allowOverriding` has hidden from `deepFreeze`, which calls no getter.
 * @type {unknown[]}
 */
const behindGetters = [];

/** Objects whose prototypes no global leads to. */
function hiddenPrototypes() {
  return [
    behindGetters,
    [].values(),
    [].values().map(String),
    Iterator.from({ next: () => ({ done: true, value: undefined }) }),
    new Map().values(),
    new Set().values(),
    ""[Symbol.iterator](),
    "".matchAll(/./g),
    function* () {},
    async function () {},
    async function* () {},
  ];
}

const frozen = new WeakSet();

const { getOwnPropertyDescriptor } = Reflect;

/** @param {unknown} root */
function deepFreeze(root) {
  /** @type {any[]} */
  const waiting = [root];
  while (waiting.length > 0) {
    const value = waiting.pop();
    if (Object(value) !== value || frozen.has(value)) continue;
    frozen.add(value);
    // The language cannot freeze a typed array.
    if (ArrayBuffer.isView(value)) continue;

    Object.freeze(value);
    waiting.push(Object.getPrototypeOf(value));
    for (const key of Reflect.ownKeys(value)) {
      const property = getOwnPropertyDescriptor(value, key);
      if (property?.get || property?.set) {
        waiting.push(property.get, property.set);
      } else {
        waiting.push(property?.value);
      }
    }
  }
}
