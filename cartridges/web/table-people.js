// Who is at the table, what to call them, and inviting more.

import {
  ask,
  button,
  field,
  form,
  linkToCopy,
  once,
  submitButton,
} from "./controls.js";
import { h } from "./dom.js";
import { copyInvitation } from "./seat.js";
import { people, personName, table, valueAt } from "./table-state.js";

/** @type {string | undefined} */
let invitation;

export function peoplePanel() {
  const { you, names, title } = table.view;
  async function invite() {
    invitation = await copyInvitation(table.room);
    table.redraw();
  }

  const nameForm = form(
    "name",
    ({ name }) => table.act({ type: "SetName", name: name.trim() }),
    field("Your name", "name", {
      value: valueAt(names, you.actor) ?? "",
      required: true,
    }),
    submitButton("Set name"),
  );
  const titleForm = form(
    "title",
    (values) => table.act({ type: "SetTitle", title: values.title.trim() }),
    field("The campaign’s name", "title", { value: title, required: true }),
    submitButton("Rename"),
  );
  return [
    h(
      "div",
      { class: "row" },
      button("Copy a link for friends", () => once("invite", invite), {
        class: "primary",
      }),
    ),
    invitation && linkToCopy(invitation),
    h("ul", { "aria-label": "People" }, people().map(personRow)),
    nameForm,
    you.gm && titleForm,
  ];
}

/** @param {string} actor */
function personRow(actor) {
  const { creatures, you } = table.view;
  const name = personName(actor);
  const played = Object.values(creatures).filter(
    ({ player }) => player === actor,
  );
  const isGm = you.gm && actor === you.actor;

  async function dismiss() {
    const question = `Dismiss ${name}? They lose their seat and their creatures, and cannot join again.`;
    if (await ask(question, "Dismiss")) {
      table.act({ type: "Dismiss", player: actor });
    }
  }
  const plays = played.map((creature) => creature.name).join(", ");
  return h(
    "li",
    { key: actor },
    h(
      "span",
      {},
      h("strong", {}, name),
      " ",
      h("span", { class: "muted" }, plays && `plays ${plays}`),
    ),
    you.gm &&
      !isGm &&
      button("Dismiss…", dismiss, { "aria-label": `Dismiss ${name}` }),
  );
}
