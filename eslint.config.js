import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/", "bindings/js/dist/", "**/node_modules/"] },
  js.configs.recommended,
  { ignores: ["web/"], languageOptions: { globals: globals.node } },
  { files: ["web/**", "tests/e2e/dashboard*"], languageOptions: { globals: globals.browser } },
];
