// The first page: a race alone, the daily, and the lobbies.

import {
  button,
  checkbox,
  count,
  form,
  once,
  submitButton,
} from "./controls.js";
import { h, render, unlessPressed } from "./dom.js";
import { leaderboards, readLeaders } from "./route-leaders.js";
import { dayName, racerName } from "./route-names.js";
import {
  CATEGORIES,
  attempt,
  lobby,
  raceAlone,
  rememberChoice,
  roundFields,
} from "./route-start.js";
import { addressOf, byId } from "./seat.js";

/** @import { Leaders } from "./route-leaders.js" */
/** @import { RaceChoice } from "./route-start.js" */

/** @typedef {{room: string, listing: {lead: string, racers: number}}} OpenLobby */

const REFRESH_MS = 4000;
/** A page that is left open is not to keep the host's database awake. */
const REFRESHES = 30;

export function gallery() {
  const pictures = CATEGORIES.map((category) =>
    h("img", { class: "artwork", src: `route-${category}.svg`, alt: "" }),
  );
  return h("div", { class: "gallery" }, pictures);
}

/**
 * The cards for a solo race and for the daily.
 * @param {number} time The host's.
 * @param {(chosen: RaceChoice) => Promise<unknown>} race
 */
export function aloneCards(time, race) {
  /** @param {RaceChoice} chosen */
  function start(chosen) {
    rememberChoice(chosen);
    return attempt("The race could not start.", () => race(chosen));
  }
  const solo = form(
    "solo",
    (values) => start({ ...values, mode: "solo" }),
    roundFields(),
    submitButton("Race solo"),
  );
  const daily = form(
    "daily",
    () => start({ mode: "daily" }),
    submitButton("Race the daily"),
  );
  const about = `The same round for everyone on ${dayName(time)}.`;
  return [
    h("section", { key: "solo", class: "card" }, h("h2", {}, "Solo"), solo),
    h(
      "section",
      { key: "daily", class: "card" },
      h("h2", {}, "Daily"),
      h("p", {}, about),
      daily,
    ),
  ];
}

/** @param {{actor: string, time: number}} me */
export function showHome({ actor, time }) {
  /** @type {OpenLobby[]} */
  let open = [];
  /** @type {Leaders | undefined} */
  let leaders;
  let refreshesLeft = REFRESHES;

  function draw() {
    render(
      byId("play"),
      gallery(),
      h("h1", {}, "Island race"),
      h(
        "p",
        { class: "muted" },
        "Sail from the start to the goal. The chart shows only what you have found.",
      ),
      h(
        "div",
        { class: "cards" },
        aloneCards(time, (chosen) => raceAlone(actor, chosen)),
        lobbyCard(open),
      ),
      leaderboards(leaders, actor),
    );
  }

  async function refresh() {
    if (document.hidden || refreshesLeft <= 0) return;
    refreshesLeft -= 1;
    // The list stays as it was until the host answers again.
    const page = await lobby.list().catch(() => undefined);
    open = page?.rooms ?? open;
    leaders = await readLeaders(time);
    unlessPressed(draw);
  }

  for (const type of ["pointermove", "keydown", "visibilitychange"]) {
    document.addEventListener(type, () => (refreshesLeft = REFRESHES));
  }
  setInterval(() => once("refresh", refresh), REFRESH_MS);
  draw();
  refresh();
}

/** @param {() => Promise<string>} enter Gives the room's name. */
function goTo(enter) {
  return attempt("You could not enter.", async () => {
    location.hash = addressOf({ room: await enter() });
  });
}

/** @param {OpenLobby} open */
function lobbyItem({ room, listing }) {
  const name = racerName(listing.lead);
  const join = () => goTo(() => lobby.join(room, { type: "Join" }));
  const racers = ` · ${count(listing.racers, "racer")}`;
  return h(
    "li",
    { key: room },
    h("span", {}, h("strong", {}, name), racers),
    button("Join", () => once("enter", join), { "aria-label": `Join ${name}` }),
  );
}

/** @param {OpenLobby[]} open */
function lobbyCard(open) {
  const items = open.map(lobbyItem);
  const create = form(
    "enter",
    ({ listed }) =>
      goTo(() => lobby.create({ type: "Open", listed: Boolean(listed) })),
    checkbox("Anyone may join", "listed", true),
    submitButton("Open a lobby"),
  );
  const list =
    items.length > 0
      ? h("ul", { class: "lobbies" }, items)
      : h("p", { class: "muted" }, "No lobby is open.");
  return h(
    "section",
    { key: "lobby", class: "card" },
    h("h2", {}, "With others"),
    create,
    list,
  );
}
