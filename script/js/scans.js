// Some built-in functions go through a whole array or string, and QuickJS counts one step for that.
// A loop without end that called one would run for hours, so this charges them by their length.

/** @typedef {import("./tools.js").Tools} Tools */

const ARRAY_SCANS =
  "copyWithin fill flat includes join lastIndexOf reverse set shift sort splice unshift";

const STRING_SCANS =
  "includes isWellFormed lastIndexOf localeCompare replace replaceAll split";

/** Going past this many items takes about as long as a step. */
const ITEMS_A_STEP = 8;

/** A shorter scan costs less than counting it. */
const SHORT = 64;

/** @param {Tools} tools */
export default function ({ step }) {
  /** @param {number} items */
  function count(items) {
    if (items > SHORT) step(items / ITEMS_A_STEP);
  }

  /**
   * @param {any} prototype
   * @param {string} names
   */
  function countScans(prototype, names) {
    for (const name of names.split(" ")) {
      const scan = prototype[name];
      if (!scan) continue;
      prototype[name] = function (/** @type {unknown[]} */ ...given) {
        count(this.length);
        return Reflect.apply(scan, this, given);
      };
    }

    // A parser calls this one again and again, and each call goes only a little way.
    const { indexOf } = prototype;
    prototype.indexOf = function (
      /** @type {unknown} */ wanted,
      /** @type {number} */ from = 0,
    ) {
      const found = indexOf.call(this, wanted, from);
      count((found < 0 ? this.length : found) - Math.max(from, 0));
      return found;
    };
  }

  countScans(Array.prototype, ARRAY_SCANS);
  countScans(Object.getPrototypeOf(Uint8Array.prototype), ARRAY_SCANS);
  countScans(String.prototype, STRING_SCANS);
}
