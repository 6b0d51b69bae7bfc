// What a test is given. The rooms are the host's; `client/rules.d.ts` has the types.

/** @typedef {import("./tools.js").Tools} Tools */
/** @typedef {import("roomlog-client/rules").Kit} Kit */
/** @typedef {(name: string, fields?: object) => any} Ask */

/** @param {Tools} tools */
export default function (tools) {
  /** @type {Ask} */
  const ask = (name, fields = {}) =>
    JSON.parse(tools.host("kit", JSON.stringify({ [name]: fields })));

  /** @type {Kit} */
  const kit = {
    given: (events = [], { seed = 0 } = {}) =>
      room(ask, ask("given", { events: split(events), seed })),
    twins: (viewer, left, right) =>
      twins(
        ask,
        ask("twins", { viewer, left: split(left), right: split(right) }),
      ),
    gm: (actor = "gm") => ({ actor, role: "gm" }),
    visitor: (actor) => ({ actor, role: "visitor" }),
    personal: (subject, value) => ask("personal", { subject, value }),
    rows: (name, ...rooms) =>
      ask("rows", { name, rooms: rooms.map((one) => one.id) }),
    equal,
    ok(truth, message = "it does not hold") {
      if (!truth) throw new Error(message);
    },
  };
  tools.kit = kit;
}

/**
 * @param {Ask} ask
 * @param {number} id
 * @returns {import("roomlog-client/rules").TestRoom}
 */
function room(ask, id) {
  /** @type {Ask} */
  const step = (name, fields = {}) => ask("room", [id, { [name]: fields }]);
  /** @param {string} [entrance] */
  const sending =
    (entrance) => (/** @type {any} */ caller, /** @type {any} */ command) =>
      outcome(ask, step("when", { caller, command, entrance }));

  return {
    id,
    when: sending(),
    whenCreating: sending("create"),
    whenJoining: sending("listed"),
    whenInvited: sending("invited"),
    send(caller, command) {
      const ticket = step("send", { caller, command });
      return () => outcome(ask, step("outcome", { ticket }));
    },
    goOffline(caller) {
      const at = step("goOffline", { caller });
      return (...commands) =>
        step("sendIntents", { caller, at, commands }).map(
          (/** @type {any} */ result) => outcome(ask, result),
        );
    },
    connect(caller) {
      const client = step("connect", { caller });
      return () => step("disconnect", { client });
    },
    advance: (ms) => step("advance", { ms }),
    restart: () => step("restart"),
    at: () => step("at"),
    checkout: (at) => step("checkout", { at }),
    state: () => step("state"),
    events: () => join(step("events")),
    view: (caller) => step("view", { caller }),
    listing: () => step("listing"),
    admit: (caller) => step("admit", { caller }),
    review: (caller) => step("review", { caller }),
    refusedInBackground: () => step("refusedInBackground"),
    assertNeverReceived: (actor, text) =>
      step("assertNeverReceived", { actor, text }),
  };
}

/**
 * @param {Ask} ask
 * @param {number} id
 * @returns {import("roomlog-client/rules").Twins}
 */
function twins(ask, id) {
  /** @type {Ask} */
  const step = (name, fields = {}) => ask("both", [id, { [name]: fields }]);
  return {
    when: (caller, command) => outcomes(ask, step("when", { caller, command })),
    whenEach: (caller, left, right) =>
      outcomes(ask, step("whenEach", { caller, commands: [left, right] })),
    only: (twin, caller, command) =>
      outcome(ask, step("only", { twin, caller, command })),
    goOffline: () => step("goOffline"),
    comeBack: (...commands) => step("comeBack", { commands }),
    advance: (ms) => step("advance", { ms }),
    restart: () => step("restart"),
    assertSame: () => step("assertSame"),
  };
}

/**
 * @param {Ask} ask
 * @param {any[]} results The left room's, and the right one's.
 * @returns {import("roomlog-client/rules").Outcomes}
 */
function outcomes(ask, results) {
  const left = outcome(ask, results[0], "the command to the left room");
  const right = outcome(ask, results[1], "the command to the right room");
  return {
    left,
    right,
    accepted: () => [left.accepted(), right.accepted()],
    refused(code) {
      left.refused(code);
      right.refused(code);
    },
  };
}

/**
 * @param {Ask} ask
 * @param {{ events: any[], refused?: { code: string, message: string } }} result
 * @returns {import("roomlog-client/rules").Outcome}
 */
function outcome(ask, { events, refused }, subject = "the command") {
  const refusal = refused && `${refused.code}: ${refused.message}`;

  function accepted() {
    if (refused) throw new Error(`${subject} was refused as ${refusal}`);
    return join(events);
  }

  return {
    accepted,
    then: (expected) => equal(accepted(), expected),
    refused(code) {
      if (refused?.code !== code) {
        const got = refusal ? `refused as ${refusal}` : "accepted";
        throw new Error(`expected ${code}, but ${subject} was ${got}`);
      }
      ask("expected");
    },
  };
}

/**
 * The host has each event as its type, its payload, and any older version that it is of.
 * @param {any[]} events
 */
function split(events) {
  return events.map(({ type, $version = null, ...fields }) => [
    type,
    fields,
    $version,
  ]);
}

/** @param {[string, object][]} events */
function join(events) {
  return events.map(([type, fields]) => ({ type, ...fields }));
}

/**
 * @param {unknown} actual
 * @param {unknown} expected
 */
function equal(actual, expected) {
  if (spell(actual) !== spell(expected)) {
    throw new Error(`expected ${spell(expected)}, but got ${spell(actual)}`);
  }
}

/**
 * JSON with the keys in order.
 * @param {unknown} value
 */
function spell(value) {
  return JSON.stringify(value, (_, part) => {
    // These would all be written alike.
    const isCollection = part instanceof Map || part instanceof Set;
    if (isCollection || (typeof part === "number" && !Number.isFinite(part))) {
      throw new Error(`equal compares JSON, which cannot hold ${part}`);
    }
    if (Object(part) !== part || Array.isArray(part)) return part;
    const keys = Object.keys(part).sort();
    return Object.fromEntries(keys.map((key) => [key, part[key]]));
  });
}
