// Run from the repository's root, which the patterns are relative to.

import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map(
  (property) => ({
    property,
    message: "Users' text must stay text: use dom.js.",
  }),
);

// A device's wall clock can be set, and disagrees with the host's.
const wallClock = [
  "CallExpression[callee.object.name='Date'][callee.property.name='now']",
  "NewExpression[callee.name='Date'][arguments.length=0]",
].map((selector) => ({
  selector,
  message: "Measure by performance.now(), and take instants from the host.",
}));

export default [
  { ignores: ["app/web/client/**", "**/dist/**"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-var": "error",
      "no-restricted-properties": ["error", ...markup],
      // One thought a statement.
      curly: ["error", "multi-line", "consistent"],
      "no-multi-assign": "error",
      "no-nested-ternary": "error",
      "no-sequences": ["error", { allowInParentheses: false }],
      "no-unused-expressions": "error",
    },
  },
  {
    files: [
      "**/web/**",
      "app/starter/site/**",
      "client/src/**",
      "examples/notebook/**",
    ],
    languageOptions: { globals: globals.browser },
    rules: { "no-restricted-syntax": ["error", ...wallClock] },
  },
  {
    files: [
      "ci/browser/**",
      "bench/{boardgame,colyseus}/**",
      "bench/*.mjs",
      "client/bin/**",
    ],
    languageOptions: { globals: globals.node },
  },
  {
    files: [
      "app/starter/*.js",
      "**/scripts/**",
      "**/chaos/**",
      "examples/document/**",
    ],
    languageOptions: {
      globals: {
        refuse: "readonly",
        console: "readonly",
        structuredClone: "readonly",
      },
    },
  },
];
