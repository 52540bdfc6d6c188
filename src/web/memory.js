// What a tab keeps across Back and a reload: typed text, and where the reader was.

/**
 * @template T
 * @param {string} key
 * @param {T} otherwise
 * @returns {T}
 */
export const recall = (key, otherwise) => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? otherwise;

/**
 * @param {string} key
 * @param {unknown} value
 */
export const keep = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));

/**
 * Keeps typed text, and shows it in every box that holds it.
 * @param {string} name
 * @param {string} words
 */
export function setDraft(name, words) {
  keep(`draft ${name}`, words);
  for (const box of document.querySelectorAll("textarea")) {
    if (box.dataset.draft === name && box.value !== words) box.value = words;
  }
}

/**
 * Names an element by the keys above it, which are the same in a new document.
 * @param {Element | null} element
 * @returns {string}
 */
function nameOf(element) {
  if (!element) return "";
  const own = element.getAttribute("data-key") ?? element.id;
  return `${nameOf(element.parentElement)}/${element.localName} ${own}`;
}

/** @typedef {{ top: number, focus: string, folds: Record<string, boolean> }} Place */

/** @param {string} view */
export function keepPlace(view) {
  const folds = Object.fromEntries([...document.querySelectorAll("details")].map((fold) => [nameOf(fold), fold.open]));
  keep(`place ${view}`, { top: scrollY, focus: nameOf(document.activeElement), folds });
}

/**
 * @param {string} view
 * @param {() => Promise<unknown>} fill Loads what is unfolded, on which the height depends.
 */
export async function restorePlace(view, fill) {
  const place = recall(`place ${view}`, /** @type {Place | null} */ (null));
  for (const fold of document.querySelectorAll("details")) fold.open = place?.folds[nameOf(fold)] ?? fold.open;
  scrollTo(0, place?.top ?? 0);
  const moved = new AbortController();
  for (const input of ["wheel", "touchmove", "keydown", "pointerdown"]) addEventListener(input, () => moved.abort(), { signal: moved.signal });
  await fill();
  // What has loaded has shifted the page, unless the reader has moved on meanwhile.
  if (place && !moved.signal.aborted) scrollTo(0, place.top);
  moved.abort();
  const focusable = [...document.querySelectorAll("a, button, input, textarea, summary, [tabindex]")];
  const focus = focusable.find((element) => nameOf(element) === place?.focus) ?? document.querySelector("h1");
  const isTaken = document.activeElement?.closest("article") && document.activeElement !== document.body;
  if (focus instanceof HTMLElement && !isTaken) focus.focus({ preventScroll: true });
}
