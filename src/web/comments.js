// Comments on lines of the diff. They stay in the tab until an order sends them all.

import { keep, recall } from "./memory.js";
import { patchChildren } from "./tree.js";

/** @typedef {{ path: string, line: number, is_removed: boolean, quote: string, words: string }} Comment */

/** @param {string} loop */
export const commentsOn = (loop) => recall(`comments ${loop}`, /** @type {Comment[]} */ ([]));

/** @param {Omit<Comment, "words">} comment */
const placeOf = ({ path, line, is_removed, quote }) => JSON.stringify([path, line, is_removed, quote]);

/** @param {Element} row */
const describe = (row) => ({
  path: row.closest(".diff")?.getAttribute("data-path") ?? "",
  line: Number(row.getAttribute("data-line")),
  is_removed: row.matches(".removed"),
  quote: row.querySelector("code")?.textContent ?? "",
});

/**
 * @param {string} loop
 * @param {Comment} comment Blank words delete it.
 */
function setComment(loop, comment) {
  const comments = new Map(commentsOn(loop).map((other) => [placeOf(other), other]));
  comments.set(placeOf(comment), comment);
  keep(`comments ${loop}`, [...comments.values()].filter(({ words }) => words.trim()));
  listComments(loop);
}

/**
 * Deletes comments that have been sent, or that the reader takes back.
 * @param {string} loop
 * @param {Comment[]} comments
 */
export function dropComments(loop, comments) {
  for (const comment of comments) {
    setComment(loop, { ...comment, words: "" });
    for (const box of document.querySelectorAll("textarea")) if (box.dataset.key === placeOf(comment)) box.remove();
  }
}

/**
 * @param {string} loop
 * @param {Element} row
 */
function boxUnder(loop, row) {
  if (row.nextElementSibling instanceof HTMLTextAreaElement) return row.nextElementSibling;
  const [box, line] = [document.createElement("textarea"), describe(row)];
  box.dataset.key = placeOf(line);
  box.placeholder = box.ariaLabel = `A comment on line ${line.line}`;
  box.value = commentsOn(loop).find((comment) => placeOf(comment) === placeOf(line))?.words ?? "";
  box.addEventListener("input", () => setComment(loop, { ...line, words: box.value }));
  row.after(box);
  return box;
}

/**
 * Lets the reader comment on a diff that has just been loaded, and shows the comments that it has.
 * @param {string} loop
 * @param {Element} diff
 */
export function invite(loop, diff) {
  const rows = /** @type {HTMLElement[]} */ ([...diff.querySelectorAll(".line")]);
  const places = new Set(commentsOn(loop).map(placeOf));
  rows.forEach((row, index) => {
    // One stop for Tab in each file; the arrow keys do the rest.
    row.tabIndex = index === 0 ? 0 : -1;
    row.addEventListener("click", () => getSelection()?.isCollapsed !== false && boxUnder(loop, row).focus());
    row.addEventListener("keydown", (event) => {
      const next = { ArrowUp: rows[index - 1], ArrowDown: rows[index + 1] }[event.key];
      const target = event.key === "Enter" ? boxUnder(loop, row) : next;
      if (target) event.preventDefault();
      target?.focus();
    });
    if (places.has(placeOf(describe(row)))) boxUnder(loop, row);
  });
}

/**
 * Lists them all, so that none is out of sight when its file is folded or has changed.
 * @param {string} loop
 */
export function listComments(loop) {
  const [list, comments] = [document.getElementById("comments"), commentsOn(loop)];
  if (!list) return;
  const rows = comments.map((comment, index) => ({
    tag: "p",
    attributes: {},
    children: [
      { tag: "code", attributes: {}, children: [`${comment.path}:${comment.line}`] },
      { tag: "span", attributes: { class: "what" }, children: [comment.words] },
      { tag: "button", attributes: { "data-comment": String(index) }, children: ["Delete"] },
    ],
  }));
  patchChildren(list, /** @type {import("./tree.js").Tree[]} */ (rows));
  list.onclick = ({ target }) => {
    const index = target instanceof HTMLElement && target.dataset.comment;
    if (index) dropComments(loop, [comments[Number(index)]]);
  };
}
