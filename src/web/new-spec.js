// The form for a new spec, which is linted as it is typed.

import { ask } from "./daemon.js";
import { keep } from "./memory.js";
import { patchChildren } from "./tree.js";

let linted = "";

function typed() {
  const [name, text] = ["spec-name", "spec-text"].map(
    (id) => /** @type {HTMLInputElement} */ (document.getElementById(id)).value,
  );
  return { name, text };
}

/** Does nothing unless the form is shown, and has changed. */
export async function lintSpec() {
  const findings = document.getElementById("findings");
  if (!findings || (findings.hasChildNodes() && linted === JSON.stringify(typed()))) return;
  const spec = typed();
  patchChildren(findings, [await ask("lint", spec)]);
  linted = JSON.stringify(spec);
}

export async function saveSpec() {
  const id = await ask("spec", typed());
  for (const name of ["/name", "/text"]) keep(`draft ${name}`, null);
  location.hash = `loop=${id}`;
}
