// Shows the screen that the daemon describes, and sends back the orders that its controls carry.

import { commentsOn, dropComments, invite, listComments } from "./comments.js";
import { PATIENCE_MS, ask, describe } from "./daemon.js";
import { keepPlace, recall, restorePlace, setDraft } from "./memory.js";
import { lintSpec, saveSpec } from "./new-spec.js";
import { ordering, patchChildren } from "./tree.js";

const POLL_MS = 1000;
const SAID_MS = 6000;
/** For this long after an order, a tap in the same place is taken for a repeat of it. */
const REPEAT_MS = 3000;

const [root, trouble, said, warning, confirmation] = ["root", "trouble", "said", "warning", "confirm"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
/** Only the answer to the latest request is shown. */
let latest = 0;
let pollTimer = 0;
let saidTimer = 0;
/** A loop's id, "/new", or "" for the list. @type {string | undefined} */
let shownView;
/** @type {Element | null} */
let litStage = null;
/** @type {{ area: DOMRect, until: number } | undefined} */
let lastTap;
/** The click on the control that the dialog is about. @type {MouseEvent | undefined} */
let opening;
/** @type {WeakSet<Element>} */
const filled = new WeakSet();
let filling = Promise.resolve();

/** Loads the parts that are unfolded and still empty, one after another. */
const fill = () => (filling = filling.then(fillEach));

async function fillEach() {
  for (const part of root.querySelectorAll("[data-load]")) {
    if (filled.has(part) || part.closest("details:not([open])") || !part.isConnected) continue;
    filled.add(part);
    part.textContent = "Loading…";
    try {
      patchChildren(part, [await ask(part.getAttribute("data-load") ?? "")]);
      invite(shownView ?? "", part);
    } catch (error) {
      part.textContent = describe(error);
      filled.delete(part);
      return;
    }
  }
}

/**
 * @param {{ title: string, root: import("./tree.js").Branch }} screen
 * @param {string} view
 */
async function show(screen, view) {
  const [focused, isNew] = [document.activeElement, view !== shownView];
  if (isNew && shownView !== undefined) keepPlace(shownView);
  document.title = screen.title;
  patchChildren(root, [screen.root]);
  shownView = view;
  listComments(view);
  centreLitStage();
  if (isNew) return restorePlace(view, fill);
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    // An element that is moved loses the focus. One that is gone leaves it to no button, since Enter would press that.
    (focused.isConnected ? focused : root.querySelector("h1"))?.focus({ preventScroll: true });
  }
  fill();
}

/** On a narrow screen, only a part of the chart is in view. */
function centreLitStage() {
  const stage = root.querySelector(".stage[aria-current]");
  const pan = stage?.closest(".pan");
  if (stage && pan && stage !== litStage) {
    const [inner, outer] = [stage.getBoundingClientRect(), pan.getBoundingClientRect()];
    pan.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
  litStage = stage;
}

async function refresh() {
  clearTimeout(pollTimer);
  const [request, began] = [++latest, performance.now()];
  const query = new URLSearchParams(location.hash.slice(1));
  const view = query.get("loop") ?? (query.has("new") ? "/new" : "");
  const sections = view === shownView ? [...root.querySelectorAll("[data-digest]")] : [];
  query.set("has", sections.map((section) => section.getAttribute("data-digest")).join(" "));
  let complaint = "";
  try {
    const screen = await ask(`screen?${query}`);
    if (request === latest) show(screen, view);
    await lintSpec();
  } catch (error) {
    complaint = describe(error);
  }
  if (request !== latest) return;
  if (trouble.textContent !== complaint) trouble.textContent = complaint;
  // A daemon that is slow to answer is asked less often, and a hidden tab asks nothing.
  const pause = Math.min(Math.max(POLL_MS, 4 * (performance.now() - began)), PATIENCE_MS);
  if (!document.hidden) pollTimer = setTimeout(refresh, pause);
}

/**
 * @param {string} words
 * @param {boolean} failed
 */
function say(words, failed) {
  said.textContent = words;
  said.classList.toggle("bad", failed);
  clearTimeout(saidTimer);
  // A second line is a command that undoes something, and stays until the next message.
  if (!words.includes("\n")) saidTimer = setTimeout(() => (said.textContent = ""), SAID_MS);
}

/**
 * @param {string} words
 * @param {string} label
 * @returns {Promise<boolean>}
 */
function confirmed(words, label) {
  [warning.textContent, confirmation.textContent, dialog.returnValue] = [words, label, ""];
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** @param {HTMLElement} control */
async function obey(control) {
  // Read first: what is confirmed is what the page showed, whatever it shows by then.
  const { order: carried, worded, commented, warning: risk, label } = control.dataset;
  const order = JSON.parse(carried ?? "");
  const words = worded === undefined ? "" : recall(`draft ${order.loop}`, "");
  const comments = commented === undefined ? [] : commentsOn(order.loop);
  const isLeftBehind = ["approve", "merge", "propose"].includes(order.action);
  const { length } = isLeftBehind ? commentsOn(order.loop) : comments;
  const fate = length === 0 ? "" : `${length} comment${length === 1 ? " is" : "s are"} ${isLeftBehind ? "not sent" : "sent"}.`;
  ordering.add(control);
  try {
    if (!(risk || (isLeftBehind && fate)) || (await confirmed(`${risk ?? ""} ${fate}`, label ?? control.innerText))) {
      say(await ask("order", { ...order, words, comments }), false);
      if (recall(`draft ${order.loop}`, "") === words) setDraft(order.loop, "");
      dropComments(order.loop, comments);
    }
  } catch (error) {
    lastTap = undefined;
    say(describe(error), true);
  }
  // Until the control has its next order, another click would repeat this one.
  await refresh();
  ordering.delete(control);
  if (control instanceof HTMLInputElement) control.checked = control.hasAttribute("checked");
}

/**
 * Whether a tap lands on a control that has only just taken the place of an order that needed no confirming.
 * @param {MouseEvent} event
 * @param {HTMLElement} control
 */
function isRepeat({ clientX, clientY, detail }, control) {
  const { area, until } = lastTap ?? { area: new DOMRect(), until: 0 };
  const isInside = clientX >= area.left && clientX <= area.right && clientY >= area.top && clientY <= area.bottom;
  if (detail > 0 && isInside && performance.now() < until) return true;
  const isFinal = control instanceof HTMLButtonElement && !control.dataset.warning && "worded" in control.dataset;
  lastTap = isFinal ? { area: control.getBoundingClientRect(), until: performance.now() + REPEAT_MS } : undefined;
  return false;
}

root.addEventListener("click", (event) => {
  const control = event.target instanceof Element && event.target.closest("[data-order], #save-spec");
  if (!(control instanceof HTMLElement)) return;
  opening = event;
  if (control.id === "save-spec") saveSpec().catch((error) => say(describe(error), true));
  else if (ordering.has(control) || isRepeat(event, control)) event.preventDefault();
  else obey(control);
});
root.addEventListener("input", ({ target }) => {
  const isBox = target instanceof HTMLTextAreaElement || target instanceof HTMLInputElement;
  lastTap = undefined;
  if (isBox && target.dataset.draft) setDraft(target.dataset.draft, target.value);
});
root.addEventListener("toggle", fill, true);
dialog.addEventListener("click", ({ target, x, y, detail, timeStamp }) => {
  // The second tap of a double tap has not read the warning.
  const isSecondTap = detail > 0 && opening && Math.hypot(x - opening.x, y - opening.y) < 32 && timeStamp - opening.timeStamp < REPEAT_MS;
  if (target instanceof HTMLButtonElement && !isSecondTap) dialog.close(target.value);
});
history.scrollRestoration = "manual";
addEventListener("pagehide", () => shownView !== undefined && keepPlace(shownView));
addEventListener("hashchange", () => {
  dialog.close();
  refresh();
});
document.addEventListener("visibilitychange", refresh);
refresh();
