// Signing in, and choosing the view that the URL names.

import { Problem, token } from "./api.js";
import { branches } from "./console-branches.js";
import { explain } from "./console-explain.js";
import { gate } from "./console-gate.js";
import { history } from "./console-history.js";
import { failure, hint, href, refresh } from "./console-parts.js";
import { projections } from "./console-projections.js";
import { releases } from "./console-releases.js";
import { rooms } from "./console-rooms.js";
import { diff, state } from "./console-state.js";
import { verify } from "./console-verify.js";
import { fill, h } from "./dom.js";

/** @import { View } from "./console-parts.js" */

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
    projections,
    releases,
    gate,
  }),
);
const SECTIONS = [
  "rooms",
  "history",
  "verify",
  "projections",
  "releases",
  "gate",
];
const ROOM_TABS = ["branches", "history", "state", "diff", "verify"];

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
 * @param {string} room
 */
function roomTabs(view, room) {
  const current = view === "explain" ? "history" : view;
  return h(
    "nav",
    { class: "tabs", "aria-label": "Room" },
    tabs(ROOM_TABS, current, room),
  );
}

/**
 * @param {string} view
 * @param {string | undefined} room
 */
function headingOf(view, room) {
  if (room) return [h("h1", {}, room), roomTabs(view, room)];
  return [h("h1", {}, VIEWS.has(view) ? titleOf(view) : "Not found")];
}

/** @param {string} section */
function showMenu(section) {
  const button = h("button", { type: "button", click: signOut }, "Sign out");
  fill(menu, tabs(SECTIONS, section), button);
}

/**
 * @param {HTMLInputElement} input
 * @param {unknown} error
 */
function signInCard(input, error) {
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    token.set(input.value);
    refresh();
  }

  const instructions = h(
    "p",
    {},
    "The console needs an auditor’s or an operator’s token. " +
      "To get one, run the server’s program with the same ",
    h("code", {}, "--db"),
    " and:",
  );
  const form = h(
    "form",
    { submit },
    h("label", {}, "Token", input),
    h("button", { type: "submit" }, "Sign in"),
  );
  return h(
    "section",
    { class: "card sign-in" },
    h("h1", {}, "Sign in"),
    instructions,
    h("pre", {}, "token --actor NAME --role auditor"),
    error !== undefined && failure(error),
    form,
    hint("It is kept in this tab only."),
  );
}

/** @param {unknown} [error] */
function showSignIn(error) {
  token.forget();
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
  });

  document.title = "Sign in · roomlog";
  fill(menu);
  fill(main, signInCard(input, error));
  main.ariaBusy = "false";
  input.focus();
}

function signOut() {
  token.forget();
  refresh();
}

/** Reads `#/name?parameters`. */
function readLocation() {
  const [, name, search] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return {
    name: name || "rooms",
    parameters: Object.fromEntries(new URLSearchParams(search)),
  };
}

async function show() {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;

  token.takeFromLink();
  if (!token.get()) {
    showSignIn();
    return;
  }

  const { name, parameters } = readLocation();
  const { room } = parameters;
  const heading = headingOf(name, room);
  document.title = [titleOf(name), room, "roomlog"].filter(Boolean).join(" · ");
  showMenu(room ? "rooms" : name);
  main.ariaBusy = "true";
  fill(main, heading, h("p", { class: "muted", role: "status" }, "Working…"));

  const view = VIEWS.get(name);
  let content;
  try {
    if (view) content = await view(parameters, signal);
    else content = [failure("The console has no such page.")];
  } catch (error) {
    if (!signal.aborted && error instanceof Problem && error.status === 401) {
      showSignIn(error);
      return;
    }
    content = [failure(error)];
  }
  if (signal.aborted) return;

  fill(main, heading, ...content);
  main.ariaBusy = "false";
  // What had the focus is gone, and the keyboard should go on from the new
  // content.
  main.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
