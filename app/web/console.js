// Signing in, and choosing the view that the URL names.

import { Problem, token } from "./api.js";
import { branches } from "./console-branches.js";
import { explain } from "./console-explain.js";
import { history } from "./console-history.js";
import { failure, href, refresh } from "./console-parts.js";
import { projections } from "./console-projections.js";
import { gate, releases } from "./console-releases.js";
import { rooms } from "./console-rooms.js";
import { diff, state } from "./console-state.js";
import { verify } from "./console-verify.js";
import { fill, h } from "./dom.js";

/** @type {Map<string, import("./console-parts.js").View>} */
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
const titleOf = (view) => view.charAt(0).toUpperCase() + view.slice(1);

/** @param {string[]} views @param {string} current @param {string} [room] */
const tabs = (views, current, room) =>
  views.map((view) =>
    h(
      "a",
      {
        href: href(view, { room }),
        "aria-current": view === current && "page",
      },
      titleOf(view),
    ),
  );

/** @param {unknown} [error] */
function signIn(error) {
  token.forget();
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
  });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    token.set(input.value);
    refresh();
  };
  document.title = "Sign in · roomlog";
  fill(menu);
  fill(
    main,
    h(
      "section",
      { class: "card sign-in" },
      h("h1", {}, "Sign in"),
      h(
        "p",
        {},
        "The console needs an auditor’s or an operator’s token. To get one, run the server’s program with the same ",
        h("code", {}, "--db"),
        " and:",
      ),
      h("pre", {}, "token --actor NAME --role auditor"),
      error !== undefined && failure(error),
      h(
        "form",
        { submit },
        h("label", {}, "Token", input),
        h("button", { type: "submit" }, "Sign in"),
      ),
      h("p", { class: "muted" }, "It is kept in this tab only."),
    ),
  );
  main.ariaBusy = "false";
  input.focus();
}

function signOut() {
  token.forget();
  refresh();
}

async function show() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  token.takeFromLink();
  if (!token.get()) return signIn();

  const [, named, search] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  const [name, asked] = [
    named || "rooms",
    Object.fromEntries(new URLSearchParams(search)),
  ];
  const [view, room] = [VIEWS.get(name), asked.room];
  document.title = [titleOf(name), room, "roomlog"].filter(Boolean).join(" · ");
  fill(
    menu,
    tabs(SECTIONS, room ? "rooms" : name),
    h("button", { type: "button", click: signOut }, "Sign out"),
  );
  const heading = [
    h("h1", {}, room || (view ? titleOf(name) : "Not found")),
    room &&
      h(
        "nav",
        { class: "tabs", "aria-label": "Room" },
        tabs(ROOM_TABS, name === "explain" ? "history" : name, room),
      ),
  ];
  main.ariaBusy = "true";
  fill(main, heading, h("p", { class: "muted", role: "status" }, "Working…"));
  let content;
  try {
    content = view
      ? await view(asked, signal)
      : [failure("The console has no such page.")];
  } catch (error) {
    if (!signal.aborted && error instanceof Problem && error.status === 401)
      return signIn(error);
    content = [failure(error)];
  }
  if (signal.aborted) return;
  fill(main, heading, ...content);
  main.ariaBusy = "false";
  // What had the focus is gone, and the keyboard should go on from the new content.
  main.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
