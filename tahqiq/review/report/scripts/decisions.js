// The log of decisions: those that are known to be stored, and those that only this browser holds.
// Each of the browser's has a storage key of its own, so no tab can overwrite another's.

import { settings } from "page";

const PREFIX = `tahqiq ${settings.project} `;
const held = new Map();
let stored = settings.decisions;
let log = [];
let byKey = new Map();
let isStorageOff = false;

const keyOf = ({ sha256, cut, only }) => [sha256, cut, only].filter(Boolean).join(" ");
export const timeOf = (decision) => Date.parse(decision?.at) || 0;
const nameOf = (decision) => `${keyOf(decision)} ${decision.action} ${timeOf(decision)}`;

export function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    isStorageOff = true;
  }
}

function recall() {
  withStorage((storage) => {
    const own = Object.keys(storage).filter((name) => name.startsWith(PREFIX));
    for (const name of own.filter((name) => !held.has(name))) held.set(name, JSON.parse(storage.getItem(name)));
  });
}

/** Puts the log in order, marks what was taken back, and files each entry under its subject and its clips. */
function fold() {
  const known = new Set(stored.map(({ decision }) => nameOf(decision)));
  const own = heldDecisions().filter((decision) => !known.has(nameOf(decision)));
  log = [...stored, ...own.map((decision) => ({ decision, status: "held", clips: [] }))]
    .sort((a, b) => timeOf(a.decision) - timeOf(b.decision))
    .map((entry, place) => ({ ...entry, place, counts: entry.decision.action !== "clear" }));
  byKey = new Map();
  for (const entry of log) {
    const key = keyOf(entry.decision);
    const since = Date.parse(entry.decision.since) || 0;
    const undone = entry.counts ? [] : (byKey.get(key) ?? []).filter(({ decision }) => timeOf(decision) >= since);
    for (const earlier of undone) earlier.counts = false;
    for (const name of new Set([key, ...[entry, ...undone].flatMap(({ clips }) => clips)])) {
      byKey.set(name, [...(byKey.get(name) ?? []), entry]);
    }
  }
}

function announce() {
  fold();
  dispatchEvent(new Event("decisions"));
}

export const entries = () => log;
export const heldDecisions = () => [...held.values()].filter(Boolean);
export const unstored = () => log.filter(({ status }) => status === "held").map(({ decision }) => decision);

/** Returns for each subject its last status, and whether any decision on it still counts. */
export function subjects() {
  const keys = new Set(log.map(({ decision }) => keyOf(decision)));
  return [...keys].map((key) => byKey.get(key)).map((own) => ({ status: own.at(-1).status, isDecided: own.some(({ counts }) => counts) }));
}

/** Returns the entries on a clip with these keys, from the oldest. */
export const entriesFor = (keys) => [...new Set(keys.flatMap((key) => byKey.get(key) ?? []))].sort((a, b) => a.place - b.place);
export const decisionsFor = (keys) => entriesFor(keys).filter(({ counts }) => counts).map(({ decision }) => decision);
export const decisionFor = (keys) => decisionsFor(keys).at(-1);

export function decide(keys, fields) {
  recall();
  fold();
  // It must outrank the last one even if that was made by a clock that runs ahead.
  const at = new Date(Math.max(Date.now(), timeOf(entriesFor(keys).at(-1)?.decision) + 1)).toISOString();
  const decision = { ...fields, at };
  held.set(PREFIX + nameOf(decision), decision);
  withStorage((storage) => storage.setItem(PREFIX + nameOf(decision), JSON.stringify(decision)));
  announce();
  dispatchEvent(new Event("decided"));
}

export function release(decision) {
  for (const [name] of [...held].filter(([, own]) => own === decision)) {
    held.delete(name);
    withStorage((storage) => storage.removeItem(name));
  }
  announce();
}

export function setStored(decisions) {
  stored = decisions;
  announce();
}

addEventListener("storage", () => {
  recall();
  announce();
});
addEventListener("beforeunload", (event) => isStorageOff && unstored().length && event.preventDefault());
recall();
fold();
