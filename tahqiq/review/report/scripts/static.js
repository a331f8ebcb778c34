// With no server, the rows lie in the page, and decisions stay in the browser and go out as a file.

import { decisionFor, entries, timeOf, unstored, withStorage } from "decisions";
import { byId, counted, notify, settings } from "page";
import { matches, ORDERS } from "search";

const SAVED_UNTIL = `tahqiq-saved ${settings.project}`;

export const audits = {};
export const HELD = "waits for Save and a run";

export async function findRows({ decided, sort, ...filters }) {
  const isDecided = (row) => Boolean(decisionFor(JSON.parse(row.keys)));
  const rows = [...byId("rows").content.children]
    .filter(({ dataset: row }) => matches(row, filters) && (!decided || isDecided(row) === (decided === "yes")))
    .sort((a, b) => ORDERS[sort]?.(a.dataset, b.dataset) ?? 0);
  return { rows: rows.map((row) => document.importNode(row, true)), count: rows.length, more: {} };
}

export async function fragment(name, clip) {
  const copyOf = (id) => byId(id) && document.importNode(byId(id).content, true);
  const found = copyOf(`${name}:${clip}`);
  if (!found) throw new Error(`${clip} is not in this report.`);
  const cuts = found.querySelector(".cuts");
  cuts?.querySelector(".timeline").append(copyOf(`timeline:${cuts.dataset.recording}`));
  return found;
}

export const outcomeOf = () => Promise.reject(new Error("Only the server can tell."));

/** Saves every decision that is known here, under a new name, so that no file replaces another. */
function save() {
  const decisions = entries().map(({ decision }) => decision);
  const name = `review-${new Date().toISOString().replace(/\D/g, "")}.json`;
  const content = JSON.stringify({ format_version: settings.formatVersion, decisions }, null, 1);
  const href = URL.createObjectURL(new Blob([`${content}\n`], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  withStorage((storage) => storage.setItem(SAVED_UNTIL, unstored().reduce((last, d) => Math.max(last, timeOf(d)), 0)));
  notify(`Saved as ${name}. Move it into the folder ${settings.folder}, and run Tahqiq again.`);
}

function showUnsaved() {
  const savedUntil = Number(withStorage((storage) => storage.getItem(SAVED_UNTIL)) ?? 0);
  const count = unstored().filter((decision) => timeOf(decision) > savedUntil).length;
  byId("save").hidden = !unstored().length;
  if (count) notify(`This browser keeps ${counted(count, "change")} that no file has yet.`);
  else if (unstored().length) notify(`Move the saved file into the folder ${settings.folder}, and run Tahqiq again.`);
}

export function start() {
  byId("save").addEventListener("click", save);
  addEventListener("decisions", showUnsaved);
  showUnsaved();
}
