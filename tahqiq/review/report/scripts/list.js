// The filters, and the list of clips that pass them.

import { findRows } from "backend";
import { decisionFor } from "decisions";
import { byId, counted, newestOnly } from "page";
import { go, route } from "route";

export const DONE = { accept: "Accepted", reject: "Rejected", relabel: "Relabelled", move: "Edges moved" };

const MILLISECONDS_TO_TYPE = 150;
const [list, form] = [byId("list"), byId("filters")];
const rows = () => [...list.children];
let listed = {};
let loading;
let typing;

export const rowOf = (clip) => rows().find((row) => row.dataset.clip === clip);

const load = newestOnly(findRows, (found, filters, after) => {
  if (found instanceof Error) return void (byId("count").value = found.message);
  if (after) list.append(...found.rows);
  else list.replaceChildren(...found.rows);
  if (!after) list.parentElement.scrollTop = 0;
  byId("count").value = `${counted(found.count, "item")}.`;
  byId("more").hidden = !found.hasMore;
  markRows();
  const isBesideTheClip = byId("viewer").checkVisibility();
  if (!route().clip && isBesideTheClip && found.rows.length) go({ clip: firstUndecided().dataset.clip }, { replace: true });
});

const firstUndecided = () => rows().find((row) => !row.querySelector(".verdict").textContent) ?? list.firstElementChild;
const loadMore = () => (loading = load(listed, list.lastElementChild.dataset.number));

export function showList({ clip, ...filters }, { isStale = false } = {}) {
  for (const field of form.elements) {
    if (!(typing && field.name === "q")) field.value = filters[field.name] ?? "";
  }
  if (isStale || new URLSearchParams(filters).toString() !== new URLSearchParams(listed).toString()) {
    loading = load((listed = filters));
  }
  markRows();
  rowOf(clip)?.scrollIntoView({ block: "nearest" });
}

export function markRows() {
  const current = rowOf(route().clip);
  for (const row of rows()) {
    const action = decisionFor(JSON.parse(row.dataset.keys))?.action;
    Object.assign(row.querySelector(".verdict"), { textContent: DONE[action] ?? "" }).dataset.action = action;
    row.firstElementChild.ariaCurrent = row === current ? "true" : null;
    row.firstElementChild.tabIndex = row === (current ?? list.firstElementChild) ? 0 : -1;
  }
}

/** Returns the address of the clip after or before the open one, and fetches more rows for it. */
export async function neighbour(step) {
  await loading;
  const at = rows().indexOf(rowOf(route().clip)) + step;
  if (at === rows().length && !byId("more").hidden) await loadMore();
  return rows()[at]?.dataset.clip;
}

function applyFilters() {
  clearTimeout(typing);
  typing = undefined;
  go({ ...Object.fromEntries(new FormData(form)), clip: "" }, { replace: true });
}

form.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  if (target.name === "q") typing = setTimeout(applyFilters, MILLISECONDS_TO_TYPE);
  else applyFilters();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (typing) applyFilters();
  await loading;
  list.querySelector('[tabindex="0"]')?.focus();
});
byId("more").addEventListener("click", loadMore);
