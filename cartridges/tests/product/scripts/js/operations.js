// Random operations on JSON data. A test puts this before `state.js` and before `state.test.js`.

const KEYS = [
  ..."a b c 0 1 7 07 -1 1.5 4294967294 4294967295 length".split(" "),
  ..."__proto__ constructor toString hasOwnProperty then".split(" "),
  ...["", " ", "a/b~", "\0", "é", "😀", "k".repeat(40)],
];

const SCALARS = [null, true, false, 0, -1, 1.5, 1e21, 2 ** 53, "", "x\0", "😀"];

/** Changes `root` by `seed`. Gives what each operation saw. */
export function operate(root, seed) {
  let word = seed;
  function below(count) {
    word = (Math.imul(word, 1664525) + 1013904223) >>> 0;
    return Math.floor((word / 2 ** 32) * count);
  }
  const pick = (items) => items[below(items.length)];
  const key = () => (below(3) === 0 ? `n${below(30)}` : pick(KEYS));
  const isContainer = (value) => typeof value === "object" && value !== null;
  const spell = (value) => String(JSON.stringify(value));
  const byText = (one, other) => (spell(one) < spell(other) ? -1 : 1);

  function fresh(depth = 0) {
    const kind = below(depth > 1 ? 6 : 12);
    if (kind < 6) return pick(SCALARS);
    const isLarge = depth === 0 && below(5) === 0;
    const size = isLarge ? 70 : below(4);
    const part = () => fresh(isLarge ? 2 : depth + 1);
    if (kind < 9) return Array.from({ length: size }, part);

    const object = Object.create(null);
    for (let count = 0; count < size; count += 1) object[key()] = part();
    return object;
  }

  function somewhere() {
    let place = root;
    for (let depth = below(4); depth > 0; depth -= 1) {
      const inner = Object.values(place).filter(isContainer);
      if (inner.length > 0) place = pick(inner);
    }
    return place;
  }

  const holds = (outer, inner) =>
    outer === inner ||
    (isContainer(outer) &&
      Object.values(outer).some((one) => holds(one, inner)));

  // What has been taken out, or put in, and may still be changed through this.
  const kept = [];
  const keep = (value) => {
    if (isContainer(value)) kept.push(value);
    return value;
  };

  /** A new value, or one that is somewhere else too. */
  function valueFor(place) {
    const other = below(2) === 0 ? pick(kept) : somewhere();
    const isUsable = other && !holds(other, place) && spell(other).length < 300;
    return below(4) === 0 && isUsable ? other : keep(fresh());
  }

  const onObjects = [
    (object) => (object[key()] = valueFor(object)),
    (object) => (object[key()] ??= valueFor(object)),
    (object) => Object.assign(object, { [key()]: valueFor(object) }),
    (object) => Reflect.defineProperty(object, key(), descriptor(fresh())),
    (object) => delete object[key()],
    (object) => delete object[pick(Object.keys(object)) ?? "a"],
    (object) => keep(object[key()]),
    (object) => [key() in object, Object.hasOwn(object, key())],
    (object) => Object.getOwnPropertyDescriptor(object, key())?.value,
    (object) => Object.entries({ ...object }),
    (object) => structuredClone(object),
    (object) => {
      const names = [];
      for (const name in object) names.push(name);
      return names;
    },
  ];

  const near = (list) => below(list.length + 3) - 1;
  const onArrays = [
    (list) => list.push(valueFor(list), fresh()),
    (list) => list.unshift(valueFor(list)),
    (list) => keep(list.pop()),
    (list) => keep(list.shift()),
    (list) => list.splice(near(list), below(3), valueFor(list)).map(keep),
    (list) => list.splice(-below(4)),
    (list) => list.splice(),
    (list) => (list[below(list.length + 1)] = valueFor(list)),
    (list) => (list.length = Math.max(list.length - below(3), 0)),
    (list) => list.sort(byText),
    (list) => list.reverse(),
    (list) => list.fill(pick(SCALARS), near(list), near(list)),
    (list) => list.copyWithin(near(list), near(list), near(list)),
    (list) => [list.indexOf(pick(list)), list.includes(pick(kept))],
    (list) => keep(list.filter(() => below(2) === 0)),
    (list) => [list.at(-1), list.slice(1, 3), list.flat(), [].concat(list)],
    (list) => [list.toSorted(byText), list.findLast(isContainer), [...list]],
    (list) => [Array.isArray(list), list instanceof Array, Object.keys(list)],
    (list) => {
      // It leaves a gap for a moment.
      list[list.length + 1] = 1;
      const seen = [list.length - 2 in list, Object.keys(list).length];
      return [seen, (list[list.length - 2] = 0)];
    },
  ];

  const seen = [];
  for (let count = 0; count < 12; count += 1) {
    const place = kept.length > 0 && below(4) === 0 ? pick(kept) : somewhere();
    const operation = pick(Array.isArray(place) ? onArrays : onObjects);
    seen.push(spell(operation(place)).slice(0, 200).toWellFormed());
  }
  return seen;
}

function descriptor(value) {
  return { value, writable: true, enumerable: true, configurable: true };
}
