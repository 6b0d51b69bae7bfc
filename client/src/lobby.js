// Creating, finding and joining rooms. Each method throws a `RoomlogError` if
// the host refuses.

import { stringifyJson } from "./json.js";
import { Hosts, newId, roomPath } from "./requests.js";
import { Tokens } from "./tokens.js";

/** @import { TokenSource } from "./tokens.js" */

/** @template [C=object] The cartridge's commands. */
export class Lobby {
  #hosts;
  #path;

  /**
   * @param {string} host Its base URL.
   * @param {string} cartridge
   * @param {TokenSource} token
   */
  constructor(host, cartridge, token) {
    this.#hosts = new Hosts(host, new Tokens(token));
    this.#path = `lobbies/${encodeURIComponent(cartridge)}`;
  }

  /**
   * Creates a room, and gives its name.
   * @param {C} command
   */
  create(command) {
    return this.#enter(`${this.#path}/rooms`, { command });
  }

  /**
   * Takes a seat in the open room that has waited longest, and gives its name.
   * With none, it throws `NotOpen`.
   * @param {C} command
   * @param {object} [filter] Values that the room's listing must have.
   */
  match(command, filter) {
    return this.#enter(`${this.#path}/match`, { command, filter });
  }

  /**
   * Takes a seat in this room, and gives its name.
   * @param {string} room
   * @param {C} command
   * @param {string} [invitation] Needed unless the room is listed.
   */
  join(room, command, invitation) {
    return this.#enter(roomPath(room, "join"), { command, invitation });
  }

  /**
   * A page of the open rooms, those that have waited longest first.
   * @param {object} [filter] Values that their listings must have.
   * @param {string} [after] The `next` of the page before.
   * @returns {Promise<{
   *   rooms: {room: string, since: string, listing: any}[],
   *   next: string | null,
   * }>}
   */
  list(filter, after) {
    const query = { filter: filter && stringifyJson(filter), after };
    return this.#hosts.ask({ path: `${this.#path}/rooms`, query });
  }

  /**
   * The last hundred rooms that this player created or joined, newest first.
   * @returns {Promise<{room: string, since: string}[]>}
   */
  async mine() {
    const { rooms } = await this.#hosts.ask({ path: `${this.#path}/mine` });
    return rooms;
  }

  /**
   * Asks one of the game's public lookups.
   * @param {string} name
   * @param {Record<string, string | undefined>} [query]
   */
  lookup(name, query) {
    const path = `lookups/${encodeURIComponent(name)}`;
    return this.#hosts.ask({ path, query });
  }

  /**
   * @param {string} path
   * @param {object} body
   * @returns {Promise<string>}
   */
  async #enter(path, body) {
    const { room } = await this.#hosts.ask({ path, body, id: newId() });
    return room;
  }
}
