// The page for whoever has no token that the console takes.

import { token } from "./api.js";
import { failure, hint, refresh } from "./console-parts.js";
import { h } from "./dom.js";

/** @param {unknown} [error] Why the last token was not taken. */
export function signInCard(error) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
  });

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
