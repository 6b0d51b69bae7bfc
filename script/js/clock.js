// Takes away the clock, randomness, the machine's time zone, and whatever shows the garbage collector.

const NO_CLOCK =
  "a script has no clock: use context.now in a command, and put it in an event";

const MISSING = [
  "Atomics",
  "FinalizationRegistry",
  "SharedArrayBuffer",
  "WeakRef",
  "performance",
  "queueMicrotask",
];

const PARTS = [
  "FullYear",
  "Month",
  "Date",
  "Hours",
  "Minutes",
  "Seconds",
  "Milliseconds",
];

const ISO_DATE = /^([+-]\d\d)?\d{4}(-\d\d){0,2}$/;
const ISO_TIME = /^([+-]\d\d)?\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)?$/;

export default function () {
  for (const name of MISSING) Reflect.deleteProperty(globalThis, name);
  Math.random = () => {
    throw new TypeError(
      "Math.random() would not replay: use context.roll, context.shuffle or context.choose in a command",
    );
  };
  Object.assign(globalThis, { Date: utcDate(Date) });
}

/**
 * A `Date` whose local time is UTC.
 * @param {DateConstructor} Native
 */
function utcDate(Native) {
  /** @param {unknown} given */
  function parse(given) {
    const text = String(given);
    if (ISO_DATE.test(text)) return Native.parse(text);
    const time = ISO_TIME.exec(text);
    if (time) return Native.parse(time[2] ? text : `${text}Z`);
    return text.endsWith(" GMT") ? Native.parse(text) : NaN;
  }

  /** @param {any[]} parts */
  function Date(...parts) {
    if (!new.target || parts.length === 0) throw new TypeError(NO_CLOCK);
    let time = parts[0];
    if (parts.length > 1) {
      time = Reflect.apply(Native.UTC, undefined, parts);
    } else if (typeof time === "string") {
      time = parse(time);
    }
    return Reflect.construct(Native, [Number(time)], new.target);
  }

  /** @type {any} */
  const methods = Native.prototype;
  for (const part of PARTS) {
    methods[`get${part}`] = methods[`getUTC${part}`];
    methods[`set${part}`] = methods[`setUTC${part}`];
  }
  for (const name of Object.getOwnPropertyNames(methods)) {
    if (/^to(Locale)?(Date|Time)?String$/.test(name)) {
      methods[name] = methods.toUTCString;
    }
  }
  delete methods.getYear;
  delete methods.setYear;
  methods.getDay = methods.getUTCDay;
  methods.getTimezoneOffset = () => 0;
  methods.constructor = Date;

  return Object.assign(Date, {
    prototype: methods,
    UTC: Native.UTC,
    parse,
    now() {
      throw new TypeError(NO_CLOCK);
    },
  });
}
