import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(js.configs.recommended, typescript.configs.strictTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    // The peers exist to exercise old protocol features too, such as HTTP+SSE and sampling.
    "@typescript-eslint/no-deprecated": "off",
    // A fixture of vitest that needs no other one must still begin with `{}`.
    "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }],
  },
});
