// Run from the repository's root, which the patterns are relative to.

import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Users' text must stay text: use dom.js.",
}));

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error", "no-restricted-properties": ["error", ...markup] } },
  { files: ["*/web/**"], languageOptions: { globals: globals.browser } },
  { files: ["ci/browser/**"], languageOptions: { globals: globals.node } },
];
