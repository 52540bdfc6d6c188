// Loaded into every Node process of a test command. It asks Jest, Vitest, Mocha and AVA for a report,
// which they take only as a flag.
"use strict";

const path = require("node:path");

const report = path.join(__dirname, "reports", `${Date.now()}-${process.pid}`);
const FLAGS = [
  [/\/jest(\.js)?$|\/react-scripts\/scripts\/test(\.js)?$/, ["--json", `--outputFile=${report}`]],
  [/\/vitest(\.mjs)?$/, ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`]],
  [/\/_?mocha(\.js)?$/, ["--reporter=xunit", `--reporter-option=output=${report}`]],
  [/\/ava(\/entrypoints\/cli\.m?js|\/cli\.js)?$/, ["--tap"]],
];

const found = FLAGS.find(([program]) => program.test(process.argv[1] ?? ""));
if (found && !process.env.SUPERLOOP_REPORTING && !process.argv.some((word) => word.startsWith("--outputFile"))) {
  // A runner that one of the tests starts is no part of the suite.
  process.env.SUPERLOOP_REPORTING = "1";
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...found[1]);
}
