// With a server, rows are fetched, and each decision is sent until the server has stored it.

import { heldDecisions, release, setStored, unstored } from "decisions";
import { byId, counted, notify, parsed, settings } from "page";

const MILLISECONDS_BETWEEN_LOOKS = 2000;
const REFUSED = 422;
const sent = new WeakSet();
let revision = "";
let version = byId("settings").dataset.version;
let runStatus;
let isInTrouble = false;
let looks = Promise.resolve();
let sendings = Promise.resolve();

export let audits = {};
export const HELD = "not saved yet";

async function ask(path, params, options) {
  const response = await fetch(`${path}?${new URLSearchParams(params)}`, options).catch(() => {
    throw new Error("The server does not answer. Start tahqiq review again.");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

const post = (path, body) => ask(path, { project: settings.project }, { method: "POST", body });
export const fragment = async (name, clip) => parsed(await (await ask(name, { clip })).text());

export async function findRows(filters, place) {
  const { html, ...rest } = await (await ask("rows", { ...filters, ...place })).json();
  return { rows: [...parsed(html).children], ...rest };
}

async function send() {
  for (const decision of heldDecisions().filter((decision) => !sent.has(decision))) {
    try {
      await post("decide", JSON.stringify(decision));
      sent.add(decision);
      notify("Saved.");
    } catch (error) {
      if (error.status !== REFUSED) throw error;
      release(decision);
      notify(error.message, { isTrouble: true });
    }
  }
}

/** Returns what the next run will make of a cut, after every decision that has been made so far. */
export async function outcomeOf(clip) {
  await (sendings = sendings.then(send, send));
  return fragment("outcome", clip);
}

async function look() {
  const state = await (await ask("state", { project: settings.project, revision })).json();
  if (state.decisions) {
    ({ revision, audits } = state);
    setStored(state.decisions);
    if (state.version !== version) await showVersion(state.version);
  }
  const open = new Set(unstored());
  for (const decision of heldDecisions()) if (!open.has(decision)) release(decision);
  showRun(state.run);
}

async function showVersion(published) {
  const page = new DOMParser().parseFromString(await (await ask("./")).text(), "text/html");
  version = published;
  byId("overview").replaceChildren(...page.getElementById("overview").children);
  for (const select of byId("filters").querySelectorAll("select")) {
    select.replaceChildren(...page.getElementById("filters").elements[select.name].children);
  }
  dispatchEvent(new Event("published"));
  showNotes();
}

async function showNotes() {
  const notes = await fragment("notes", "").catch((error) => error.message);
  byId("notes").replaceChildren(notes);
}

function showRun({ status, log }) {
  byId("run").textContent = status === "running" ? "Running…" : "Run what is stale";
  byId("show-log").hidden = status === "idle";
  const lines = byId("log").querySelector("pre");
  if (lines.textContent !== log) lines.textContent = log;
  if (runStatus === "running" && status === "done") notify("The run has finished.");
  if (runStatus === "running" && status === "failed") notify("The run failed: see its log.", { isTrouble: true });
  runStatus = status;
}

/** Sends and then looks. They queue apart, so that a slow look never holds a decision back. */
async function sync() {
  try {
    await (sendings = sendings.then(send, send));
    await (looks = looks.then(look, look));
    if (isInTrouble) notify("The server is back, and every decision is saved.");
    isInTrouble = false;
  } catch (error) {
    const count = unstored().filter((decision) => !sent.has(decision)).length;
    const kept = count ? ` This browser keeps ${counted(count, "decision")} until then.` : "";
    notify(error.message + kept, { isTrouble: (isInTrouble = true) });
  }
}

export async function start() {
  addEventListener("decided", () => {
    notify("Saving…");
    sync();
  });
  byId("show-log").addEventListener("click", () => byId("log").showModal());
  byId("run").addEventListener("click", async () => {
    await sync();
    try {
      await post("run");
      runStatus = "running";
      notify("You can go on deciding while it runs.");
    } catch (error) {
      notify(error.message, { isTrouble: true });
    }
    sync();
  });
  showNotes();
  for (;;) {
    await sync();
    await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_BETWEEN_LOOKS));
  }
}
