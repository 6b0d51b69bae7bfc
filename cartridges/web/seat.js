// What both stock pages do: read the link, sign in, connect, and say how that
// is going.

import { Lobby, Room, RoomlogError, guest } from "./client.js";
import { fill, h, render } from "./dom.js";
import { announce, sentence, track } from "./outcomes.js";

/** @import { Listener, Outcome, Status } from "./client.js" */
/** @import { Child } from "./dom.js" */

/** The pages tell people that a link is good for a week. */
const INVITATION_SECONDS = 7 * 24 * 3600;

export const HOST = new URL("..", location.href).href;

/** The part of the page's address after `#`. */
export const link = new URLSearchParams(location.hash.slice(1));

/** Whoever has no token of their own is a guest. */
export const token = link.get("token") ?? guest(HOST);

// Nothing of one seat may be left when another link is opened in this tab.
addEventListener("hashchange", () => location.reload());

// One gesture is one action, even if another button has taken the place of the
// first by the second click.
addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);

/** @param {MouseEvent | KeyboardEvent} event */
function ignoreRepeat(event) {
  const isRepeat =
    event instanceof KeyboardEvent
      ? event.repeat && ["Enter", " "].includes(event.key)
      : event.detail > 1;
  const control = ":is(button, [data-control]):not([data-repeats])";
  if (isRepeat && /** @type {Element} */ (event.target).closest?.(control)) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * An address on this page, for the same person.
 * @param {Record<string, string>} parameters
 */
export function addressOf(parameters = {}) {
  const hash = new URLSearchParams(parameters);
  if (typeof token === "string") hash.set("token", token);
  return `#${hash}`;
}

/**
 * Takes what has been used out of the address, so that a reload does not use it
 * again.
 * @param {string[]} names
 */
export function dropFromLink(...names) {
  for (const name of names) link.delete(name);
  history.replaceState(null, "", `#${link}`);
}

/**
 * What `localStorage` would not take.
 * @type {Map<string, string>}
 */
const unsaved = new Map();

/** What this browser keeps from visit to visit, or failing that, for this one. */
export const memory = {
  /** @param {string} name */
  get(name) {
    try {
      return (
        unsaved.get(name) ?? localStorage.getItem(`roomlog:${HOST}:${name}`)
      );
    } catch {
      return null;
    }
  },

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    try {
      localStorage.setItem(`roomlog:${HOST}:${name}`, value);
    } catch {
      // It is full or blocked.
      unsaved.set(name, value);
    }
  },
};

/** @param {string} cartridge */
export function lobbyOf(cartridge) {
  return new Lobby(HOST, cartridge, token);
}

/**
 * Who the host takes this person for, and the host's time.
 * @returns {Promise<{actor: string, role: string, time: number}>}
 */
export async function signIn() {
  const bearer = typeof token === "string" ? token : await token();
  const headers = { Authorization: `Bearer ${bearer}` };
  const response = await fetch(`${HOST}v1/me`, { headers });
  const answer = await response.json();
  if (!response.ok) throw new RoomlogError(answer);
  return { ...answer, time: Date.parse(response.headers.get("date") ?? "") };
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof RoomlogError) return sentence(error.message);
  return "The host cannot be reached.";
}

/**
 * Shows one card in place of the page.
 * @param {string} title
 * @param {Child[]} content
 */
export function showAlone(title, ...content) {
  const heading = h("h1", { tabindex: -1 }, title);
  const card = h("section", { class: "card alone" }, heading, ...content);
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  main.replaceWith(h("main", {}, card));
  (card.querySelector("input") ?? heading).focus();
}

/** @param {string} reason */
export function showDeadEnd(reason) {
  const home = h("a", { href: addressOf() }, "Go to the first page");
  showAlone("This link does not work", h("p", {}, reason), h("p", {}, home));
}

/** Whether the link's token is well formed. If it is not, the page says so. */
export function checkLink() {
  if (typeof token !== "string" || /^[\w.~-]+$/.test(token)) return true;
  const advice = "Its token is damaged. Ask for it again, and copy all of it.";
  showAlone("This link does not work", h("p", {}, advice));
  return false;
}

/**
 * @param {Status} status
 * @param {string} [detail]
 */
function showStatus(status, detail = "") {
  const texts = {
    live: "Live",
    offline: "Reconnecting: what you do will wait",
    closed: `Closed: ${detail}`,
  };
  const tone = status === "live" ? "good" : "warn";
  render(byId("status"), h("span", { class: `badge ${tone}` }, texts[status]));
}

function offerUpdate() {
  const update = h("button", { click: () => location.reload() }, "Update");
  byId("status").append(" ", update);
}

/**
 * @template V
 * @typedef {object} Game
 * @property {(view: any) => boolean} isOwn Whether a view is of this game.
 * @property {(command: any) => string} describe A command, in words.
 * @property {(reason: string) => string} [reword] A refusal's message.
 * @property {(detail: string) => void} [closed]
 * @property {Pick<Listener<V>, "view" | "notice" | "checkedOut">} listener
 */

/**
 * Sends a command, shows what becomes of it, and tells whether it was applied.
 * @typedef {(command: object) => Promise<boolean>} Act
 */

/**
 * Connects to the link's room.
 * @template V
 * @param {Game<V>} game
 */
export function takeSeat({ isOwn, describe, reword, closed, listener }) {
  let isShown = false;
  let arrive = () => {};
  // Commands from before a reload are put in words once there is a view for that.
  const arrival = new Promise((resolve) => (arrive = () => resolve(null)));

  /** @type {Room<V>} */
  const room = new Room(HOST, link.get("room") ?? "", token, {
    ...listener,
    view(view, at) {
      if (!isOwn(view)) {
        showDeadEnd("It leads to a room of another game.");
        isShown = true;
        room.close();
        fill(byId("status"));
        return;
      }
      isShown = true;
      listener.view(view, at);
      arrive();
    },
    status(status, detail = "") {
      showStatus(status, detail);
      if (status !== "closed") return;
      arrive();
      closed?.(detail);
      if (!isShown) {
        showDeadEnd(sentence(detail));
      } else if (document.querySelector(".alone") === null) {
        announce(`The connection is closed: ${detail}.`, { stays: true });
      }
    },
    restored: (command, outcome) =>
      arrival.then(() => follow(command, outcome, true)),
    outdated: offerUpdate,
  });

  /** @type {(command: object, outcome: Promise<Outcome>, hasWaited?: boolean) => Promise<boolean>} */
  function follow(command, outcome, hasWaited = false) {
    return track(describe(command), outcome, { hasWaited, reword });
  }

  /** @type {Act} */
  const act = (command) => follow(command, room.send(command));
  return { room, act };
}

/**
 * A link with which anyone may join the room as a guest.
 * @param {Room<any>} room
 */
async function invitationLink(room) {
  const invitation = await room.invite(INVITATION_SECONDS);
  const hash = new URLSearchParams({
    room: link.get("room") ?? "",
    invitation,
  });
  return new URL(`#${hash}`, location.href).href;
}

/**
 * Makes an invitation, copies it, and gives it to be shown as well.
 * @param {Room<any>} room
 */
export async function copyInvitation(room) {
  let address;
  try {
    address = await invitationLink(room);
  } catch (error) {
    announce(`No link could be made. ${explain(error)}`);
    return undefined;
  }
  try {
    await navigator.clipboard.writeText(address);
    announce("The link is copied. It is good for a week.", { tone: "good" });
  } catch {
    announce("Copy the link below. It is good for a week.", { tone: "good" });
  }
  return address;
}
