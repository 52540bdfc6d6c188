// Makes the document match a tree that the daemon describes. Nothing here parses markup: words go in by textContent.

import { recall } from "./memory.js";

/** @typedef {{ tag: string, attributes: Record<string, string>, children: Tree[] }} Branch */
/** @typedef {string | Branch} Tree */

const SVG = "http://www.w3.org/2000/svg";

/** The controls whose order is under way. @type {Set<Element>} */
export const ordering = new Set();

/**
 * What a node has in common with its next version.
 * @param {Node} node
 */
const nodeKey = (node) => (node instanceof Element ? `${node.localName} ${node.getAttribute("data-key") ?? node.id}` : "");

/** @param {Tree} tree */
const treeKey = (tree) => (typeof tree === "string" ? "" : `${tree.tag} ${tree.attributes["data-key"] ?? tree.attributes.id ?? ""}`);

/**
 * Changes as little as it can, so that focus, selection and typing stay.
 * @param {Element} parent
 * @param {Tree[]} trees
 */
export function patchChildren(parent, trees) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), nodeKey);
  const kept = trees.map((tree) => spare.get(treeKey(tree))?.pop());
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  trees.forEach((tree, index) => {
    const node = kept[index] ?? create(tree, parent);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof tree !== "string") patch(/** @type {Element} */ (node), tree);
    else if (node.textContent !== tree) node.textContent = tree;
  });
}

/**
 * @param {Tree} tree
 * @param {Element} parent
 * @returns {ChildNode}
 */
function create(tree, parent) {
  if (typeof tree === "string") return document.createTextNode("");
  const element = document.createElementNS(tree.tag === "svg" ? SVG : parent.namespaceURI, tree.tag);
  const draft = tree.attributes["data-draft"];
  if (draft && "value" in element) element.value = recall(`draft ${draft}`, tree.attributes["data-initial"] ?? "");
  if (element instanceof HTMLDetailsElement) element.open = "open" in tree.attributes;
  return element;
}

/**
 * @param {Element} element
 * @param {Branch} tree
 */
function patch(element, { attributes, children }) {
  const digest = attributes["data-digest"];
  if (digest && digest === element.getAttribute("data-digest")) return;
  // What is unfolded is the reader's business.
  for (const name of new Set([...element.getAttributeNames(), ...Object.keys(attributes)])) {
    if (name === "open" || name === "style") continue;
    if (!(name in attributes)) element.removeAttribute(name);
    else if (element.getAttribute(name) !== attributes[name]) element.setAttribute(name, attributes[name]);
  }
  if (element instanceof HTMLInputElement && !ordering.has(element)) element.checked = "checked" in attributes;
  // The page itself fills these.
  if ("data-own" in attributes) return;
  const follows = element.matches(".log") && element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  patchChildren(element, children);
  if (follows) element.scrollTop = element.scrollHeight;
}
