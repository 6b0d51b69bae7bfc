// A client for roomlog's hosts, for any game, in browsers and in Node.js.

export { guest } from "./guest.js";
export { parseJson, stringifyJson } from "./json.js";
export { Lobby } from "./lobby.js";
export { RoomlogError } from "./requests.js";
export { Room } from "./room.js";

/** @typedef {import("./outbox.js").Outcome} Outcome */
/** @typedef {import("./outbox.js").Refusal} Refusal */
/** @typedef {import("./room.js").RoomOptions} RoomOptions */
/** @typedef {import("./room.js").Status} Status */
/** @typedef {import("./tokens.js").TokenSource} TokenSource */
/**
 * @template [C=object]
 * @typedef {import("./outbox.js").Unapplied<C>} Unapplied
 */
/**
 * @template V
 * @typedef {import("./room-requests.js").Timeline<V>} Timeline
 */
/**
 * @template V
 * @template [C=object]
 * @typedef {import("./room.js").Listener<V, C>} Listener
 */
