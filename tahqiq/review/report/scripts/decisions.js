// The decisions that are known to be stored, and on top of them those that this browser holds.
// Each of the browser's has a storage key of its own, so no tab can overwrite another's.

import { settings } from "page";

const PREFIX = `tahqiq ${settings.project} `;
const held = new Map();
let stored = settings.decisions;
let isStorageOff = false;

const keyOf = ({ sha256, cut, only }) => [sha256, cut, only].filter(Boolean).join(" ");
export const timeOf = (decision) => Date.parse(decision?.at) || 0;
const announce = () => dispatchEvent(new Event("decisions"));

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
    for (const decision of own.map((name) => JSON.parse(storage.getItem(name)))) {
      if (decision && timeOf(decision) >= timeOf(held.get(keyOf(decision)))) held.set(keyOf(decision), decision);
    }
  });
}

/** Returns the last decision under a key, and its standing. One that is not stored yet is `held`. */
function entryAt(key) {
  const own = held.get(key);
  return own && timeOf(own) > timeOf(stored[key]?.decision) ? { decision: own, standing: "held" } : stored[key];
}

export const entries = () => [...new Set([...Object.keys(stored), ...held.keys()])].map(entryAt);
export const unstored = () => [...held.keys()].map(entryAt).filter(({ standing }) => standing === "held").map(({ decision }) => decision);

/** Returns the entry that counts for a clip with these keys, or else one that was taken back. */
export function entryFor(keys) {
  const found = keys.map(entryAt).filter(Boolean);
  return found.find(({ decision }) => decision.action !== "clear") ?? found[0];
}

export function decisionFor(keys) {
  const decision = entryFor(keys)?.decision;
  return decision?.action === "clear" ? undefined : decision;
}

export function decide(fields) {
  recall();
  // It must outrank the last one even if that was made by a clock that runs ahead.
  const at = new Date(Math.max(Date.now(), timeOf(entryAt(keyOf(fields))?.decision) + 1)).toISOString();
  hold({ ...fields, at });
  dispatchEvent(new Event("decided"));
}

export function hold(decision) {
  held.set(keyOf(decision), decision);
  withStorage((storage) => storage.setItem(PREFIX + keyOf(decision), JSON.stringify(decision)));
  announce();
}

/** Stops holding a decision, but not one that has taken its place meanwhile. */
export function release(decision) {
  const key = keyOf(decision);
  recall();
  if (held.get(key)?.at !== decision.at) return;
  held.delete(key);
  withStorage((storage) => storage.removeItem(PREFIX + key));
  announce();
}

export function setStored(decisions) {
  stored = decisions;
  announce();
}

export const heldDecisions = () => [...held.values()];

addEventListener("storage", () => {
  recall();
  announce();
});
addEventListener("beforeunload", (event) => isStorageOff && unstored().length && event.preventDefault());
recall();
