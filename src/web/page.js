// Shows the tree that the daemon describes, and sends back the orders that its buttons carry.
// Nothing here parses markup: words go in by textContent.

/** @typedef {{ tag: string, attributes: Record<string, string>, children: Tree[] }} Branch */
/** @typedef {string | Branch} Tree */

const POLL_MS = 1000;
const PATIENCE_MS = 20000;
const SAID_MS = 6000;
const SVG = "http://www.w3.org/2000/svg";

const token = new URLSearchParams(location.search).get("token") ?? "";
const [root, trouble, said] = ["root", "trouble", "said"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);
/** What is typed and not yet sent, by loop. @type {Map<string, string>} */
const drafts = new Map();
/** Only the answer to the latest request is shown. */
let latest = 0;
let pollTimer = 0;
let saidTimer = 0;
/** @type {string | null | undefined} */
let shownLoop;
/** @type {Element | null} */
let litStage = null;
/** @type {Set<Element>} */
const ordering = new Set();

/**
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {RequestInit} [options]
 */
async function ask(path, query, options) {
  query.set("token", token);
  const response = await fetch(`${path}?${query}`, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The daemon does not answer. This page goes on when it is back.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
const describe = (error) => (error instanceof Error ? error.message : String(error));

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
function patchChildren(parent, trees) {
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
  if (element instanceof HTMLTextAreaElement) element.value = drafts.get(tree.attributes["data-draft"]) ?? "";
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
  const follows = element.matches(".log") && element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  patchChildren(element, children);
  if (follows) element.scrollTop = element.scrollHeight;
}

/**
 * @param {{ title: string, root: Branch }} screen
 * @param {string | null} loop
 */
function show(screen, loop) {
  const focused = document.activeElement;
  document.title = screen.title;
  patchChildren(root, [screen.root]);
  if (shownLoop !== undefined && loop !== shownLoop) {
    root.querySelector("h1")?.focus();
    scrollTo(0, 0);
  } else if (focused instanceof HTMLElement && focused !== document.activeElement) {
    // An element that is moved loses the focus.
    focused.focus({ preventScroll: true });
  }
  shownLoop = loop;
  centreLitStage();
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
  const loop = query.get("loop");
  const sections = loop === shownLoop ? [...root.querySelectorAll("[data-digest]")] : [];
  query.set("has", sections.map((section) => section.getAttribute("data-digest")).join(" "));
  let complaint = "";
  try {
    const screen = await ask("screen", query);
    if (request === latest) show(screen, loop);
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
  saidTimer = setTimeout(() => (said.textContent = ""), SAID_MS);
}

/** @param {HTMLElement} control */
async function obey(control) {
  const order = JSON.parse(control.dataset.order ?? "");
  const words = "worded" in control.dataset ? (drafts.get(order.loop) ?? "") : "";
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...order, words }) };
  ordering.add(control);
  try {
    say(await ask("order", new URLSearchParams(), options), false);
    if (drafts.get(order.loop) === words) {
      drafts.delete(order.loop);
      const box = root.querySelector("textarea");
      if (box && box.dataset.draft === order.loop) box.value = "";
    }
  } catch (error) {
    say(describe(error), true);
    if (control instanceof HTMLInputElement) control.checked = control.hasAttribute("checked");
  }
  // Until the control has its next order, another click would repeat this one.
  await refresh();
  ordering.delete(control);
}

root.addEventListener("click", (event) => {
  const control = event.target instanceof Element && event.target.closest("[data-order]");
  if (!(control instanceof HTMLElement)) return;
  if (ordering.has(control)) event.preventDefault();
  else obey(control);
});
root.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) drafts.set(target.dataset.draft ?? "", target.value);
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
