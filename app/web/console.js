// The console's entry point: it shows the view that the URL names, and keeps it
// up to date.

import { Problem, token } from "./api.js";
import { branches } from "./console-branches.js";
import { explain } from "./console-explain.js";
import { gate } from "./console-gate.js";
import { history } from "./console-history.js";
import { diagnostics, hosts } from "./console-hosts.js";
import { failure, hint, href, muted, refresh } from "./console-parts.js";
import { projections } from "./console-projections.js";
import { noteFocus, redraw } from "./console-redraw.js";
import { releases } from "./console-releases.js";
import { archives, deletions, erasures } from "./console-removals.js";
import { rooms } from "./console-rooms.js";
import { seesAllRooms, signIn, signOut } from "./console-session.js";
import { signInCard } from "./console-sign-in.js";
import { diff, state } from "./console-state.js";
import { record, verify } from "./console-verify.js";
import { fill, h } from "./dom.js";

/** @import { View, ViewParameters } from "./console-parts.js" */
/** @import { User } from "./console-session.js" */

/** @type {Map<string, View>} */
const VIEWS = new Map(
  Object.entries({
    rooms,
    branches,
    history,
    explain,
    state,
    diff,
    verify,
    record,
    diagnostics,
    erasures,
    deletions,
    archives,
    hosts,
    projections,
    releases,
    gate,
  }),
);
const SECTIONS = ["rooms", "history", "verify"];
const SECTIONS_OF_ALL_ROOMS = [
  "erasures",
  "deletions",
  "archives",
  "hosts",
  "projections",
  "releases",
  "gate",
];
const ROOM_TABS = [
  "branches",
  "history",
  "state",
  "diff",
  "verify",
  "diagnostics",
];
const SELF_UPDATING = ["hosts", "diagnostics", "projections", "releases"];

/** Between updates, and between tries in an outage. */
const UPDATE_MS = 2000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const menu = /** @type {HTMLElement} */ (document.querySelector("header nav"));
let loading = new AbortController();

/** @param {string} view */
function titleOf(view) {
  return view.charAt(0).toUpperCase() + view.slice(1);
}

/**
 * @param {string[]} views
 * @param {string} current
 * @param {string} [room]
 */
function tabs(views, current, room) {
  return views.map((view) => {
    const attributes = {
      href: href(view, { room }),
      "aria-current": view === current && "page",
    };
    return h("a", attributes, titleOf(view));
  });
}

/**
 * @param {string} view
 * @param {string | undefined} room
 */
function headingOf(view, room) {
  if (!room) {
    return [h("h1", {}, VIEWS.has(view) ? titleOf(view) : "Not found")];
  }
  const current = view === "explain" || view === "record" ? "history" : view;
  const attributes = { class: "tabs", "aria-label": "Room" };
  return [
    h("h1", {}, room),
    h("nav", attributes, tabs(ROOM_TABS, current, room)),
  ];
}

/**
 * @param {string} section
 * @param {User} user
 */
function showMenu(section, user) {
  function leave() {
    signOut();
    refresh();
  }
  const sections = seesAllRooms()
    ? [...SECTIONS, ...SECTIONS_OF_ALL_ROOMS]
    : SECTIONS;
  const account = h(
    "span",
    { class: "account" },
    muted(`${user.actor}, ${user.role}`),
    h("button", { type: "button", click: leave }, "Sign out"),
  );
  fill(menu, tabs(sections, section), account);
}

/** @param {unknown} [error] */
function showSignIn(error) {
  signOut();
  document.title = "Sign in · roomlog";
  fill(menu);
  fill(main, signInCard(error));
  main.ariaBusy = "false";
  main.querySelector("input")?.focus();
}

/** Reads `#/name?parameters`. */
function readLocation() {
  const [, name, search] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return {
    name: name || "rooms",
    parameters: Object.fromEntries(new URLSearchParams(search)),
  };
}

/**
 * A view's content, and whether to ask for it again in a while. It throws only
 * if the token is refused.
 * @param {string} name
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function load(name, parameters, signal) {
  try {
    const user = await signIn(signal);
    if (!menu.hasChildNodes()) showMenu(parameters.room ? "rooms" : name, user);

    const view = VIEWS.get(name);
    if (!view) throw new Error("The console has no such page.");
    return {
      content: await view(parameters, signal),
      repeats: SELF_UPDATING.includes(name),
    };
  } catch (error) {
    if (error instanceof Problem && error.needsSignIn) throw error;
    const repeats = error instanceof Problem && error.isTemporary;
    return {
      content: [failure(error), repeats && hint("Trying again…")],
      repeats,
    };
  }
}

/** A hidden tab asks nothing, so that the database can sleep. */
async function nextUpdate() {
  do await new Promise((wake) => setTimeout(wake, UPDATE_MS));
  while (document.hidden);
}

/** @param {AbortSignal} signal */
async function showView(signal) {
  const { name, parameters } = readLocation();
  const { room } = parameters;
  document.title = [titleOf(name), room, "roomlog"].filter(Boolean).join(" · ");
  const restoreFocus = noteFocus(main);
  fill(menu);
  main.ariaBusy = "true";
  fill(
    main,
    headingOf(name, room),
    h("p", { class: "muted", role: "status" }, "Working…"),
  );

  let loaded = await load(name, parameters, signal);
  if (signal.aborted) return;
  fill(main, headingOf(name, room), ...loaded.content);
  main.ariaBusy = "false";
  restoreFocus();

  while (loaded.repeats) {
    await nextUpdate();
    if (signal.aborted) return;
    loaded = await load(name, parameters, signal);
    if (signal.aborted) return;
    redraw(main, [headingOf(name, room), ...loaded.content], signal);
  }
}

async function show() {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;

  token.takeFromLink();
  try {
    if (token.get()) await showView(signal);
    else showSignIn();
  } catch (error) {
    if (!signal.aborted) showSignIn(error);
  }
}

addEventListener("hashchange", show);
show();
