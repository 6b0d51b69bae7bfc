/* global operate */

/** As it is after an event: a tree, whose objects have no prototype. */
const stored = (data) =>
  JSON.parse(JSON.stringify(data), (key, value) =>
    Object(value) === value && !Array.isArray(value)
      ? Object.setPrototypeOf(value, null)
      : value,
  );

function agree({ given, equal, ok }, firstSeed) {
  const room = given();
  let plain = stored({});
  let largest = 0;
  for (let seed = firstSeed; seed < firstSeed + 40; seed += 1) {
    const mixed = Math.imul(seed, 2654435761) >>> 0;
    if (seed % 5 === 0) {
      const command = { type: "Run", seed: mixed, isRefused: true };
      room.when("ann", command).refused("Undone");
    } else {
      room.when("ann", { type: "Run", seed: mixed }).accepted();
      const seen = operate(plain, mixed);
      plain = stored(plain);
      equal([seed, room.view("ann").seen], [seed, seen]);
    }
    // The host's state, which has been through each event alone, and each refusal.
    equal([seed, room.view("ann").data], [seed, plain]);
    largest = Math.max(largest, JSON.stringify(plain).length);
    if (seed % 16 === 0) room.restart();
  }

  // By replay and a snapshot, with the keys in the same order too.
  equal(JSON.stringify(room.state().data), JSON.stringify(plain));
  ok(largest > 1000, "the operations make little");
}

export default Object.fromEntries(
  [100, 200, 300, 400, 500, 600].map((seed) => [
    `the state behaves as plain data does, from seed ${seed}`,
    (kit) => agree(kit, seed),
  ]),
);
