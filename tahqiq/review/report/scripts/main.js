// Shows the view that the address names, and keeps it in step with the decisions.

import { audits, start } from "backend";
import { playOnOpening, showClip, showDecision } from "clip";
import { subjects } from "decisions";
import "keys";
import { markRows, neighbour, rowOf, showList } from "list";
import "map";
import { byId, counted } from "page";
import { go, route } from "route";

function showView({ isStale = false } = {}) {
  const place = route();
  const [isOverview, isAudit] = [place.view === "overview", place.view === "audit"];
  for (const link of document.querySelectorAll("[data-view]")) {
    link.ariaCurrent = link.dataset.view === place.view ? "page" : null;
  }
  const wasHidden = byId("clips").hidden;
  byId("overview").hidden = !isOverview;
  byId("clips").hidden = isOverview;
  byId("clips").classList.toggle("has-clip", Boolean(place.clip));
  byId("filters").hidden = isAudit;
  byId("audit").hidden = !isAudit;
  byId("audited").textContent = place.dataset;
  if (!isOverview) showList(place, { isStale: isStale || wasHidden });
  showClip(place.clip, { isStale });
  showDecisions();
}

function showDecisions() {
  markRows();
  showDecision();
  byId("tally").textContent = tally(subjects());
  byId("error-rate").textContent = audits[route().dataset] ?? "No clip is checked yet.";
  for (const line of document.querySelectorAll("[data-audit]")) {
    line.textContent = audits[line.dataset.audit] ?? line.textContent;
  }
}

function tally(all) {
  const count = (...statuses) => all.filter(({ status }) => statuses.includes(status)).length;
  const made = all.filter(({ isDecided }) => isDecided).length;
  const exceptions = Object.entries({
    "not yet in force": count("held", "waiting"),
    "on a clip that is left out anyway": count("overruled"),
    "matching no clip": count("unmatched"),
  }).filter(([, number]) => number);
  if (!exceptions.length) return made ? `${counted(made, "decision")}, all in force.` : "No decisions yet.";
  return `${counted(made, "decision")}: ${exceptions.map(([what, number]) => `${number} ${what}`).join(", ")}.`;
}

async function step(by) {
  const isInTheList = byId("list").contains(document.activeElement);
  byId("clip").inert = true; // A key that follows at once is meant for the next clip, and not this.
  const clip = await neighbour(by);
  byId("clip").inert = false;
  if (!clip) return;
  playOnOpening(clip);
  go({ clip }, { replace: true });
  if (isInTheList) rowOf(clip).firstElementChild.focus();
}

// A link to a clip keeps the filters.
byId("clips").addEventListener("click", (event) => {
  const clip = event.target.closest("a[href]")?.closest("[data-clip]").dataset.clip;
  if (!clip || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go({ clip });
});
byId("next").addEventListener("click", () => step(1));
byId("previous").addEventListener("click", () => step(-1));
byId("back").addEventListener("click", () => {
  const row = rowOf(route().clip);
  go({ clip: "" });
  row?.firstElementChild.focus();
});
addEventListener("hashchange", () => showView());
addEventListener("published", () => showView({ isStale: true }));
addEventListener("decisions", showDecisions);

showView();
start();
