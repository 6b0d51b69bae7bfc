// A script sees the state through native handles (script/src/interpreter/handle.rs). This adds what
// they lack: passing for arrays, and working with the descriptor functions of `Object` and `Reflect`.

/** @typedef {import("./tools.js").Tools} Tools */

/** @param {Tools} tools */
export default function (tools) {
  tools.asArray = arrayMaker(tools);
  supportDescriptors(tools);
}

/**
 * Gives a function that wraps a handle in a proxy. The proxy's target is a real array, so that
 * `Array.isArray` holds, and has the handle as its only item.
 * @param {Tools} tools
 */
function arrayMaker({ replaceItems }) {
  // The built-in versions of these would move every later item, one at a time.
  /** @type {any} */
  const methods = {
    __proto__: Array.prototype,
    /** @param {any[]} given */
    splice(...given) {
      const length = this.length;
      const from = Math.trunc(given[0]) || 0;
      const start = clamp(from < 0 ? length + from : from, length);
      const asked = given.length === 1 ? length : Math.trunc(given[1]) || 0;
      const count = clamp(asked, length - start);

      const removed = this.slice(start, start + count);
      replaceItems(this, start, count, given.slice(2));
      return removed;
    },
    shift() {
      return this.splice(0, 1)[0];
    },
    /** @param {unknown[]} items */
    unshift(...items) {
      replaceItems(this, 0, 0, items);
      return this.length;
    },
  };
  for (const name of Object.keys(methods)) Object.freeze(methods[name]);

  /** @type {ProxyHandler<any[]>} */
  const traps = {
    get(target, key) {
      return key !== "length" && key in methods ? methods[key] : target[0][key];
    },
    set(target, key, value) {
      target[0][key] = value;
      return true;
    },
    has: (target, key) => key in methods || key in target[0],
    deleteProperty: (target, key) => key !== "length" && delete target[0][key],
    ownKeys: (target) => [...Reflect.ownKeys(target[0]), "length"],
    getOwnPropertyDescriptor(target, key) {
      if (key === "length") return { value: target[0].length, writable: true };
      return Reflect.getOwnPropertyDescriptor(target[0], key);
    },
    defineProperty: (target, key, descriptor) =>
      Reflect.defineProperty(target[0], key, descriptor),
    preventExtensions: () => false,
    setPrototypeOf: () => false,
  };
  return (/** @type {object} */ handle) => new Proxy([handle], traps);
}

/**
 * @param {number} number
 * @param {number} most
 */
function clamp(number, most) {
  return Math.min(Math.max(number, 0), most);
}

/**
 * A handle's descriptors have no values, and what is defined on one would not reach the state.
 * @param {Tools} tools
 */
function supportDescriptors({ isState }) {
  /**
   * @param {any} owner
   * @param {string} name
   * @param {(state: any, ...rest: any[]) => unknown} forState
   */
  function extend(owner, name, forState) {
    const usual = owner[name];
    owner[name] = (/** @type {any} */ object, /** @type {any[]} */ ...rest) =>
      isState(object) ? forState(object, ...rest) : usual(object, ...rest);
  }

  const ownDescriptor = Reflect.getOwnPropertyDescriptor;
  /** @type {(state: any, key: PropertyKey) => PropertyDescriptor | undefined} */
  const describe = (state, key) => {
    const found = ownDescriptor(state, key);
    return found && { ...found, value: state[key] };
  };
  extend(Object, "getOwnPropertyDescriptor", describe);
  extend(Reflect, "getOwnPropertyDescriptor", describe);
  extend(Object, "getOwnPropertyDescriptors", (state) =>
    Object.fromEntries(
      Reflect.ownKeys(state).map((key) => [key, describe(state, key)]),
    ),
  );

  /** @type {(state: any, key: PropertyKey, descriptor: PropertyDescriptor) => any} */
  const define = (state, key, descriptor) => {
    state[key] = descriptor.get ?? descriptor.set ?? descriptor.value;
    return state;
  };
  extend(Object, "defineProperty", define);
  extend(Reflect, "defineProperty", (state, key, descriptor) =>
    Boolean(define(state, key, descriptor)),
  );
  extend(Object, "defineProperties", (state, descriptors) => {
    for (const key of Object.keys(descriptors)) {
      define(state, key, descriptors[key]);
    }
    return state;
  });

  extend(Object, "freeze", () => {
    throw new TypeError("the state cannot be frozen");
  });

  for (const owner of [Object, Reflect]) {
    extend(owner, "setPrototypeOf", () => {
      throw new TypeError("the state's objects have no prototype");
    });
  }
}
