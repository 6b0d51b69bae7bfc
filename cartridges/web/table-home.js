// Before the table: the list of campaigns, and an invitation.

import { Room } from "./client.js";
import { field, form, submitButton } from "./controls.js";
import { h } from "./dom.js";
import { announce } from "./outcomes.js";
import {
  HOST,
  addressOf,
  dropFromLink,
  explain,
  link,
  lobbyOf,
  memory,
  showAlone,
  showDeadEnd,
  signIn,
  token,
} from "./seat.js";

/** @typedef {{room: string, since: string}} Campaign */

/** Only so many, since each makes the host load a room. */
const TITLES_FETCHED = 10;

const lobby = lobbyOf("tabletop");

export async function showCampaigns() {
  if (!link.has("token") && !memory.get("has-joined")) {
    showAlone("A table for your evening", ...howToStart());
    return;
  }

  let me, rooms;
  try {
    me = await signIn();
    rooms = await campaignsOf(me.actor);
  } catch (error) {
    showAlone(
      "You could not be signed in",
      h("p", {}, explain(error)),
      ...howToStart(),
    );
    return;
  }

  const list = rooms.length > 0 && [
    h("h2", {}, "Your campaigns"),
    h("ul", { class: "campaigns" }, rooms.map(campaignItem)),
  ];
  if (me.role === "gm") showAlone("Start a campaign", newCampaignForm(), list);
  else showAlone("A table for your evening", list, ...howToStart());
}

function howToStart() {
  /** @param {Record<string, string>} values */
  function useToken({ token }) {
    location.hash = String(new URLSearchParams({ token: token.trim() }));
  }
  const command = h("code", {}, "roomlog token --actor NAME --role gm");
  return [
    h("p", {}, "To play, open the link that your GM sent you."),
    h(
      "p",
      {},
      "To start a campaign, you need a GM’s token. Whoever runs this host makes one with ",
      command,
      ".",
    ),
    form(
      "sign-in",
      useToken,
      field("Your token", "token", { required: true }),
      submitButton("Sign in"),
    ),
  ];
}

function newCampaignForm() {
  /** @param {Record<string, string>} values */
  async function create({ title }) {
    try {
      const room = await lobby.create({
        type: "SetTitle",
        title: title.trim(),
      });
      location.hash = addressOf({ room });
    } catch (error) {
      announce(`The campaign was not started. ${explain(error)}`);
    }
  }
  const title = field("Its name", "title", {
    required: true,
    placeholder: "The Sunken Crypt",
  });
  return form("campaign", create, title, submitButton("Start"));
}

/**
 * The host's list lacks a room that was rewound to before they joined, although
 * they keep their seat. So this browser keeps a list too.
 * @param {string} actor
 * @returns {Promise<Campaign[]>}
 */
async function campaignsOf(actor) {
  const all = [...(await lobby.mine()), ...joinedHere(actor)];
  return all.filter(
    ({ room }, nth) => all.findIndex((one) => one.room === room) === nth,
  );
}

/**
 * @param {string} actor
 * @returns {Campaign[]}
 */
function joinedHere(actor) {
  return JSON.parse(memory.get(`joined:${actor}`) ?? "[]");
}

/**
 * Only a view has a campaign's name.
 * @param {string} name The room's.
 * @param {HTMLElement} element
 */
function fetchTitle(name, element) {
  const room = new Room(HOST, name, token, {
    /** @param {{title: string}} view */
    view({ title }) {
      room.close();
      memory.set(`title:${name}`, title);
      element.textContent = title || name;
    },
  });
}

/**
 * @param {Campaign} campaign
 * @param {number} nth
 */
function campaignItem({ room, since }, nth) {
  const title = memory.get(`title:${room}`);
  const anchor = h("a", { href: addressOf({ room }) }, title || "A campaign");
  if (title === null && nth < TITLES_FETCHED) fetchTitle(room, anchor);
  const day = new Date(since).toLocaleDateString("en-GB", {
    dateStyle: "medium",
  });
  return h("li", {}, anchor, h("span", { class: "muted" }, day));
}

/** Tells whether they have a seat already. If not, it asks them to take one. */
export async function acceptInvitation() {
  const room = link.get("room") ?? "";
  let rooms;
  try {
    rooms = await campaignsOf((await signIn()).actor);
  } catch (error) {
    showDeadEnd(explain(error));
    return false;
  }

  const hasSeat = rooms.some((own) => own.room === room);
  if (hasSeat) dropFromLink("invitation");
  else askForName(room);
  return hasSeat;
}

/**
 * Joining loads the page again, at the table.
 * @param {string} room
 */
function askForName(room) {
  /** @param {Record<string, string>} values */
  async function join({ name }) {
    try {
      await lobby.join(
        room,
        { type: "Join", name: name.trim() },
        link.get("invitation") ?? "",
      );
      const { actor, time } = await signIn();
      const joined = { room, since: new Date(time).toISOString() };
      memory.set(
        `joined:${actor}`,
        JSON.stringify([joined, ...joinedHere(actor)]),
      );
      memory.set("has-joined", "yes");
      location.replace(addressOf({ room }));
    } catch (error) {
      announce(`You could not join. ${explain(error)}`, { stays: true });
    }
  }
  const name = field("What should the others call you?", "name", {
    required: true,
  });
  showAlone(
    "You are invited to the table",
    form("join", join, name, submitButton("Join")),
  );
}
