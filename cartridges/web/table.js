// The page for `tabletop`: the first page, an invitation, or a seat at a table.

import { button, capitalise } from "./controls.js";
import { h, render, unlessPressed } from "./dom.js";
import { announce } from "./outcomes.js";
import { addressOf, byId, checkLink, link, memory, takeSeat } from "./seat.js";
import { actionBar, turnStrip } from "./table-actions.js";
import { buildPanel } from "./table-build.js";
import { creaturesPanel } from "./table-creatures.js";
import { acceptInvitation, showCampaigns } from "./table-home.js";
import { drawLog, startChat } from "./table-log.js";
import { drawMap, startMap } from "./table-map.js";
import { announceNews } from "./table-news.js";
import { notesPanel } from "./table-notes.js";
import { peoplePanel } from "./table-people.js";
import { followView, personName, table } from "./table-state.js";
import {
  followTimeline,
  hearOfCheckout,
  timelinePanel,
} from "./table-timeline.js";
import { describeCommand } from "./table-words.js";

/** @import { View } from "./table-state.js" */

const PANELS = {
  creatures: creaturesPanel,
  build: buildPanel,
  notes: notesPanel,
  timeline: timelinePanel,
  people: peoplePanel,
};

/** @type {(keyof typeof PANELS)[]} */
const PLAYERS_TABS = ["creatures", "people"];

/** @type {keyof typeof PANELS} */
let tab = "creatures";

/**
 * Of every creature that has been in view. Refusals have only their ids.
 * @type {Map<string, string>}
 */
const names = new Map();

async function start() {
  if (!checkLink()) return;
  byId("home").setAttribute("href", addressOf());
  if (!link.get("room")) return showCampaigns();
  if (link.has("invitation") && !(await acceptInvitation())) return;

  table.redraw = () => unlessPressed(draw);
  const seat = takeSeat({
    isOwn: (view) => Boolean(view?.creatures && view.you),
    describe: (command) => describeCommand(command, table.view),
    reword: (reason) =>
      reason.replace(/"([^"]+)"/g, (quoted, id) => names.get(id) ?? quoted),
    listener: {
      view: showView,
      notice: showNotice,
      checkedOut: () =>
        announce(
          "The GM has taken play to another moment. What was said stays.",
        ),
    },
  });
  Object.assign(table, seat);
}

/**
 * @param {View} view
 * @param {string} at
 */
function showView(view, at) {
  const isFirst = !table.view;
  followView(view, at);
  announceNews(view, isFirst);
  for (const [id, { name }] of Object.entries(view.creatures)) {
    names.set(id, name);
  }
  if (isFirst) {
    /** @type {HTMLElement} */ (document.querySelector("main")).hidden = false;
    if (view.you.gm && !view.map) tab = "build";
    startMap();
    startChat();
  }
  if (view.you.gm) followTimeline({ isOpen: tab === "timeline" });
  table.redraw();
}

/** @param {any} notice */
function showNotice(notice) {
  if (notice.type !== "sight") {
    hearOfCheckout(notice);
  } else if (table.view?.you.gm) {
    const who = notice.actor ? personName(notice.actor) : "the party";
    announce(`For ${who}: ${notice.message}`);
  } else {
    announce(notice.message);
  }
}

function draw() {
  const { you } = table.view;
  const room = link.get("room") ?? "";
  const title = table.view.title || room;
  if (document.title !== title) memory.set(`title:${room}`, title);
  document.title = title;

  render(byId("title"), title);
  const role = you.gm ? ", the GM" : "";
  render(byId("you"), "You are ", h("strong", {}, personName(you.actor)), role);
  render(byId("turns"), ...turnStrip());
  render(byId("actions"), ...actionBar());
  drawPanels();
  drawMap();
  drawLog();
}

/** Those that are not open stay on the page, with what has been typed in them. */
function drawPanels() {
  const all = /** @type {(keyof typeof PANELS)[]} */ (Object.keys(PANELS));
  const tabs = table.view.you.gm ? all : PLAYERS_TABS;

  const buttons = tabs.map((name) =>
    button(capitalise(name), () => openTab(name), {
      "aria-pressed": String(name === tab),
    }),
  );
  render(byId("tabs"), buttons);

  const panels = tabs.map((name) =>
    h("div", { id: name, hidden: name !== tab }, ...PANELS[name]()),
  );
  render(byId("panels"), panels);
}

/** @param {keyof typeof PANELS} name */
function openTab(name) {
  tab = name;
  table.tool = undefined;
  if (table.view.you.gm) followTimeline({ isOpen: tab === "timeline" });
  table.redraw();
}

start();
