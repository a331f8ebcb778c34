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

const load = newestOnly(findRows, (found, filters, { before, after }) => {
  if (found instanceof Error) return void (byId("count").value = found.message);
  for (const [side, hasMore] of Object.entries(found.more)) byId(side).hidden = !hasMore;
  byId("count").value = `${counted(found.count, "item")}.`;
  if (before) list.prepend(...found.rows);
  else if (after) list.append(...found.rows);
  else {
    list.replaceChildren(...found.rows);
    list.parentElement.scrollTop = 0;
    rowOf(route().clip)?.scrollIntoView({ block: "nearest" });
  }
  markRows();
  const isBesideTheClip = byId("viewer").checkVisibility();
  if (!route().clip && isBesideTheClip && found.rows.length) go({ clip: firstUndecided().dataset.clip }, { replace: true });
});

const firstUndecided = () => rows().find((row) => !row.querySelector(".verdict").textContent) ?? list.firstElementChild;
const loadMore = (side) => (loading = load(listed, { [side]: rows().at(side === "before" ? 0 : -1).dataset.number }));

export function showList({ clip, ...filters }, { isStale = false } = {}) {
  for (const field of form.elements) {
    if (!(typing && field.name === "q")) field.value = filters[field.name] ?? "";
  }
  if (isStale || new URLSearchParams(filters).toString() !== new URLSearchParams(listed).toString()) {
    loading = load((listed = filters), { around: clip ?? "" });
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
  const next = () => rows()[rows().indexOf(rowOf(route().clip)) + step];
  const side = step < 0 ? "before" : "after";
  if (!next() && !byId(side).hidden) await loadMore(side);
  return next()?.dataset.clip;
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
for (const side of ["before", "after"]) byId(side).addEventListener("click", () => loadMore(side));
