// @ts-check
// Lints every JavaScript file but those listed here, and sees to it that each is also type-checked.

import js from "@eslint/js";

/** The console's files from before these checks. Add none. */
const OLDER = [
  "main.js",
  "base/{format,html,redraw}.js",
  "data/{actions,address,apply,dead-letters,drafts,feed,pools,questions,scene,server,theme,token,trail}.js",
  "parts/{alarms,bits,changes,charts,detail,dialog,form,graphics,jobs,origin,page,plot,pools,table,tasks,top}.js",
  "vendor/",
];

/**
 * With `checkJs`, tsc would also check the older files that a new one imports. So each file opts in, and must.
 * @type {import("eslint").Rule.RuleModule}
 */
const typeChecked = {
  create: (context) => ({
    Program(node) {
      if (context.sourceCode.lines.slice(0, 2).includes("// @ts-check")) return;
      context.report({ node, message: "Begin the file with // @ts-check, so that tsc checks it." });
    },
  }),
};

export default [
  {
    ignores: [
      "**/target/",
      "bench/jobs/bullmq.mjs",
      ...OLDER.map((file) => `crates/threadworks-ops/console/${file}`),
    ],
  },
  js.configs.recommended,
  {
    plugins: { local: { rules: { "type-checked": typeChecked } } },
    rules: {
      "local/type-checked": "error",
      eqeqeq: ["error", "always", { null: "ignore" }],
      "max-len": ["error", 120],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // tsc knows the browser's globals.
      "no-undef": "off",
    },
  },
];
