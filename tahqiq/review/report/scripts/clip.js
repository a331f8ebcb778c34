// The open clip, and the buttons that decide on it.

import { fragment, HELD } from "backend";
import { decide, decisionFor, entryFor } from "decisions";
import { setUpEdges, showEdges } from "edges";
import { DONE, rowOf } from "list";
import { byId, newestOnly, notify, roving } from "page";
import { setUpPlayer, stop } from "player";
import { askForLabel } from "relabel";
import { route } from "route";

const STANDINGS = {
  held: HELD,
  waiting: "waits for the next run",
  in_force: "in force",
  overruled: "but the reason above still leaves it out",
};
const viewer = byId("clip");
let asked;
let toPlay;

const message = (text) => Object.assign(document.createElement("p"), { textContent: text });

const load = newestOnly(
  async (clip) => (clip ? fragment("clip", clip) : message("Choose a clip.")),
  (found, clip) => {
    const hadFocus = viewer.contains(document.activeElement);
    viewer.replaceChildren(found instanceof Error ? message(found.message) : found);
    viewer.inert = false;
    const article = viewer.querySelector("article");
    if (!article) return;
    setUp(article);
    showDecision();
    const isFocusLost = document.activeElement === document.body || !document.activeElement.checkVisibility();
    if (hadFocus || isFocusLost) article.firstElementChild.focus();
    if (toPlay === clip) article.querySelector(".play")?.click();
    toPlay = undefined;
  },
);

export const playOnOpening = (clip) => (toPlay = clip);

export function showClip(clip, { isStale = false } = {}) {
  if (clip === asked && viewer.firstChild && !isStale) return;
  stop();
  viewer.inert = true; // Until the new clip is here, a key must not decide on the old one.
  load((asked = clip));
}

function setUp(article) {
  const { clip } = article.dataset;
  const [keys, options] = [article.dataset.keys, article.dataset.options].map((json) => JSON.parse(json));
  const [player, timeline, edges] = [".player", ".timeline", ".edges"].map((part) => article.querySelector(part));

  /** Saves a verdict, with the edges that were set before. An audit counts only clips that it drew. */
  function record(verdict) {
    const last = decisionFor(keys);
    const isDrawn = route().view === "audit" && rowOf(clip) !== undefined;
    const { sha256, cut, only, ...fields } = verdict;
    const is_audit = last?.is_audit || isDrawn || undefined;
    decide({ start: last?.start, end: last?.end, ...fields, ...options.subject, id: options.id, is_audit });
  }

  const actions = {
    accept() {
      if (decisionFor(keys)?.action !== "relabel") return record(options.accept);
      notify("It is kept with the label that you gave it. Undo takes that back.");
    },
    reject: () => record({ action: "reject" }),
    relabel() {
      const last = decisionFor(keys);
      const shown = last?.action === "relabel" ? last : options.accept;
      const sound = player?.querySelector("audio").getAttribute("src");
      stop();
      askForLabel(options, shown, sound, (label) => record({ action: "relabel", ...label }));
    },
    undo() {
      const { sha256, cut, only, id } = decisionFor(keys);
      if (document.activeElement.value === "undo") article.firstElementChild.focus();
      decide({ sha256, cut, only, id, action: "clear" });
    },
  };
  for (const button of article.querySelectorAll(".decide button")) {
    button.addEventListener("click", actions[button.value]);
  }
  if (player) setUpPlayer(player);
  article.querySelector(".picture")?.addEventListener("toggle", ({ target }) => {
    const image = target.querySelector("img");
    image.src = image.dataset.src;
    image.scrollIntoView({ block: "nearest" });
  });
  if (edges) setUpEdges(edges, clip, keys, (edge) => record({ action: "move", ...decisionFor(keys), ...edge }));
  if (timeline) {
    const own = [...timeline.children].find((piece) => piece.dataset.clip === clip);
    own.ariaCurrent = "true";
    const centre = (element) => element.getBoundingClientRect().left + element.offsetWidth / 2;
    timeline.scrollLeft += centre(own) - centre(timeline);
    roving(timeline, "a[href]", own);
  }
}

export function showDecision() {
  const article = viewer.querySelector("article:has(.decide)");
  if (!article) return;
  const keys = JSON.parse(article.dataset.keys);
  const action = decisionFor(keys)?.action;
  for (const button of article.querySelectorAll(".decide button")) {
    if (button.value === "undo") button.hidden = !action;
    else button.ariaPressed = button.value === action;
  }
  const output = article.querySelector(".decide output");
  output.value = inWords(entryFor(keys)) || output.dataset.otherwise;
  showEdges(article, keys);
}

function inWords(entry) {
  if (!entry) return "";
  const { action, sura, aya, aya_end, text, start, end } = entry.decision;
  if (action === "clear") return entry.standing === "in_force" ? "" : `Undone · ${STANDINGS[entry.standing]}`;
  const label = text ? `\u2068${text}\u2069` : sura && `${sura}:${aya}${aya_end > aya ? `-${aya_end}` : ""}`;
  const moved = action !== "move" && (start ?? end) !== undefined ? ", with its edges moved" : "";
  const as = label && (action === "relabel" || sura) ? ` as ${label}` : "";
  return `${DONE[action]}${as}${moved} · ${STANDINGS[entry.standing] ?? STANDINGS.waiting}`;
}
