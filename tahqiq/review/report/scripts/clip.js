// The open clip, and the buttons that decide on it.

import { fragment, HELD, outcomeOf } from "backend";
import { decide, decisionFor, decisionsFor, entries, entriesFor } from "decisions";
import { setUpEdges, showEdges } from "edges";
import { DONE, rowOf } from "list";
import { byId, newestOnly, notify, roving } from "page";
import { setUpPlayer, stop } from "player";
import { askForLabel } from "relabel";
import { route } from "route";

const STATUSES = {
  held: HELD,
  waiting: "waits for the next run",
  in_force: "in force",
  overruled: "but the reason above still leaves it out",
};
const viewer = byId("clip");
let asked;
let toPlay;
let showOutcome;

const message = (text) => Object.assign(document.createElement("p"), { textContent: text });

const isMove = ({ action }) => action === "move";
const verdictFor = (keys) => decisionsFor(keys).findLast((decision) => !isMove(decision));
const areEdgesMoving = () => entries().some(({ decision, status }) => isMove(decision) && ["held", "waiting"].includes(status));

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
    showOutcome();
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
  const [keys, options] = [article.dataset.keys, article.dataset.options].map((json) => JSON.parse(json) ?? {});
  const [player, timeline, edges] = [".player", ".timeline", ".edges"].map((part) => article.querySelector(part));

  /** It holds the cut's edges and its label as the next run will have them. */
  let present = { ...options.edges, accept: options.accept };
  const isChanged = ({ start, end }) => start !== options.edges?.start || end !== options.edges?.end;
  const refresh = newestOnly(outcomeOf, (outcome) => {
    if (outcome instanceof Error) return;
    const next = JSON.parse(outcome.firstElementChild.dataset.present);
    const isThere = Math.min(next.end, options.edges.end) - Math.max(next.start, options.edges.start) >= 0.1;
    present = isThere && isChanged(next) ? next : { ...options.edges, accept: options.accept };
    article.querySelector(".outcome").replaceChildren(edges.open || isChanged(next) ? outcome : "");
    showEdges(edges, present);
  });
  let refreshing;
  showOutcome = () => (refreshing = edges && (edges.open || isChanged(present) || areEdgesMoving()) && refresh(clip));

  /** An audit counts only clips that it drew. */
  function record(fields) {
    const isDrawn = route().view === "audit" && rowOf(clip) !== undefined;
    const is_audit = decisionFor(keys)?.is_audit || isDrawn || undefined;
    decide(keys, { ...fields, start: present.start, end: present.end, ...options.subject, id: options.id, is_audit });
  }

  function move(edge) {
    present = { ...present, ...edge };
    record({ action: "move" });
  }

  const actions = {
    async accept() {
      const isRelabelled = verdictFor(keys)?.action === "relabel";
      if (refreshing) await refreshing;
      if (isRelabelled && !(isChanged(present) && isMove(decisionFor(keys)))) notify("It is kept with the label that you gave it. Undo takes that back.");
      else if (present.accept) record(present.accept);
      else notify("No words are known between these edges. Relabel it.", { isTrouble: true });
    },
    reject: () => record({ action: "reject" }),
    relabel() {
      const last = verdictFor(keys);
      const shown = last?.action === "relabel" && !isChanged(present) ? last : present.accept;
      const sound = player?.querySelector("audio").getAttribute("src");
      const seconds = options.edges ? present.end - present.start : options.seconds;
      stop();
      askForLabel({ ...options, seconds }, shown, sound, (label) => record({ action: "relabel", ...label }));
    },
    undo() {
      const { sha256, cut, only, id, at } = decisionFor(keys);
      if (document.activeElement.value === "undo") article.firstElementChild.focus();
      decide(keys, { sha256, cut, only, id, action: "clear", since: at });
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
  if (edges) setUpEdges(edges, clip, move, () => (showEdges(edges, present), showOutcome()));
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
  for (const button of article.querySelectorAll(".decide button")) {
    if (button.value === "undo") button.hidden = !decisionFor(keys);
    else button.ariaPressed = button.value === verdictFor(keys)?.action;
  }
  const output = article.querySelector(".decide output");
  output.value = inWords(keys) || output.dataset.otherwise;
}

function inWords(keys) {
  const status = entriesFor(keys).at(-1)?.status ?? "in_force";
  const state = STATUSES[status] ?? STATUSES.waiting;
  const decision = verdictFor(keys) ?? decisionFor(keys);
  if (!decision) return status === "in_force" ? "" : `Undone · ${state}`;
  const { action, sura, aya, aya_end, text } = decision;
  const label = text ? `\u2068${text}\u2069` : sura && `${sura}:${aya}${aya_end > aya ? `-${aya_end}` : ""}`;
  const moved = !isMove(decision) && decisionsFor(keys).some(isMove) ? ", with its edges moved" : "";
  const as = label && (action === "relabel" || !text) ? ` as ${label}` : "";
  return `${DONE[action]}${as}${moved} · ${state}`;
}

addEventListener("decisions", () => viewer.querySelector(".edges") && showOutcome());
