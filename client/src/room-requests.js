// What a `Room` asks over HTTP, and not on its socket. `room.js` documents each
// method.

import { applyPatch } from "./patch.js";
import { roomPath } from "./requests.js";

/** @import { Hosts } from "./requests.js" */

/**
 * @template V
 * @typedef {object} Timeline
 * @property {{parent: string | null, head: string, time: string | null}[]} branches
 * @property {string} from Pass it as `to` for the commits before these.
 * @property {V | null} view The view there; null at the room's start.
 * @property {{at: string, time: string, view: V}[]} commits Oldest first.
 */

export class RoomRequests {
  #hosts;
  #room;

  /**
   * @param {Hosts} hosts
   * @param {string} room
   */
  constructor(hosts, room) {
    this.#hosts = hosts;
    this.#room = room;
  }

  /**
   * @param {string} name
   * @param {Record<string, string | undefined>} query
   */
  lookup(name, query) {
    const path = roomPath(this.#room, `lookups/${encodeURIComponent(name)}`);
    return this.#hosts.ask({ path, query, anyHost: true });
  }

  /** @param {number | undefined} seconds */
  async invite(seconds) {
    const path = roomPath(this.#room, "invitations");
    const { invitation } = await this.#hosts.ask({ path, body: { seconds } });
    return invitation;
  }

  async *review() {
    const path = roomPath(this.#room, "review");
    let view = null;
    let after;
    do {
      const page = await this.#hosts.ask({ path, query: { after } });
      for (const { time, patch } of page.steps) {
        view = applyPatch(view, patch);
        const isFull = page.shows === "full";
        yield { time, isFull, view: structuredClone(view) };
      }
      after = page.next;
    } while (after);
  }

  /** @param {string | undefined} to */
  async timeline(to) {
    const path = roomPath(this.#room, "timeline");
    let page = await this.#hosts.ask({ path, query: { to }, anyHost: true });
    const { branches, from } = page;
    /** @type {Timeline<any>} */
    const timeline = { branches, from, view: page.view, commits: [] };

    let view = structuredClone(page.view);
    for (;;) {
      for (const { at, time, patch } of page.commits) {
        view = applyPatch(view, patch);
        timeline.commits.push({ at, time, view: structuredClone(view) });
      }
      if (!page.next) return timeline;
      const query = { from: page.next, to: page.to };
      page = await this.#hosts.ask({ path, query, anyHost: true });
    }
  }
}
