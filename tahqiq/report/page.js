const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const filters = byId("filters").elements;
const dialog = byId("relabel");
const fields = dialog.querySelector("form").elements;

// Without vowel marks or the forms of alif, so that a word is found as people type it.
const plain = (text) =>
  text.normalize("NFKD").replace(/[\p{M}\u0640\u06e5\u06e6]/gu, "").replace(/\u0671/g, "\u0627").toLowerCase();

const entries = [...byId("entries").children].map((element, index) => ({
  element,
  choices: data.choices[index],
  words: plain(
    [...element.querySelectorAll("h3, .tag, .detail, .texts")].map((part) => part.textContent).join(" "),
  ),
}));

// Edits lie on top of the review file's decisions, and the browser keeps them over a reload.
// Each records what the file said when it was made, and lapses once the file says otherwise.
let edits = {};
const inFile = (sha256) => JSON.stringify(data.saved[sha256] ?? null);
const decisionFor = (sha256) => (sha256 in edits ? edits[sha256].decision : data.saved[sha256]);
let hasUnkeptEdits = false;

function recallEdits() {
  try {
    const kept = Object.entries(JSON.parse(localStorage.getItem(data.storageKey) ?? "{}"));
    edits = Object.fromEntries(kept.filter(([sha256, edit]) => edit.base === inFile(sha256)));
  } catch {
    // Storage is turned off. `keepEdits` then has the browser warn before leaving.
  }
}

function keepEdits() {
  try {
    localStorage.setItem(data.storageKey, JSON.stringify(edits));
  } catch {
    hasUnkeptEdits = Object.keys(edits).length > 0;
  }
}

function decide(sha256, decision) {
  if (decision || sha256 in data.saved) edits[sha256] = { base: inFile(sha256), decision };
  else delete edits[sha256];
  keepEdits();
  showDecisions();
}

function allDecisions() {
  return Object.keys({ ...data.saved, ...edits }).sort().map(decisionFor).filter(Boolean);
}

function labelOf({ sura, aya, aya_end, text }) {
  if (text) return text;
  return sura ? `${sura}:${aya}${aya_end && aya_end !== aya ? `-${aya_end}` : ""}` : "";
}

function showDecisions() {
  for (const { element, choices } of entries.filter((entry) => entry.choices)) {
    const decision = decisionFor(choices.sha256);
    for (const button of element.querySelectorAll(".decide button")) {
      button.setAttribute("aria-pressed", button.value === decision?.action);
    }
    const label = decision ? labelOf(decision) : "";
    element.querySelector(".decide output").value = label && `as ${label}`;
  }
  const [count, changes] = [allDecisions().length, Object.keys(edits).length];
  byId("saving").hidden = count + changes === 0;
  byId("tally").textContent =
    `${count.toLocaleString("en")} ${count === 1 ? "decision" : "decisions"}` +
    (changes ? `, ${changes} not yet in force.` : ", all in force.");
}

function applyFilters() {
  const words = plain(filters.words.value).split(/\s+/);
  for (const { element, choices, words: held } of entries) {
    const decided = choices && (decisionFor(choices.sha256) ? "yes" : "no");
    const traits = { ...element.dataset, decided };
    element.hidden =
      !words.every((word) => held.includes(word)) ||
      ["dataset", "kind", "decided"].some((name) => filters[name].value && filters[name].value !== traits[name]);
  }
  byId("shown").value = `${entries.filter(({ element }) => !element.hidden).length} shown`;
}

function askForLabel({ sha256, id, accept, riwaya, numbering }) {
  const decision = decisionFor(sha256);
  const start = { numbering, ...(decision && labelOf(decision) ? decision : accept) };
  for (const name of ["sura", "aya", "numbering", "text"]) fields[name].value = start[name] ?? "";
  for (const name of ["has_istiadha", "has_basmala"]) fields[name].checked = Boolean(start[name]);
  fields.aya_end.value = start.aya_end > start.aya ? start.aya_end : "";
  fields.note.value = decision?.note ?? "";
  fields.ayat.hidden = !riwaya;
  fields.clear.hidden = !decision;
  byId("relabelled").textContent = id;
  byId("text-caption").textContent = riwaya ? "Or its words, if it is not a whole ayah" : "Its words";
  constrainLabel();
  dialog.returnValue = "cancel";
  dialog.onclose = () => {
    if (dialog.returnValue === "clear") decide(sha256, null);
    if (dialog.returnValue === "relabel") decide(sha256, { sha256, id, action: "relabel", ...typedLabel() });
  };
  dialog.showModal();
}

function constrainLabel() {
  const text = fields.text.value.trim();
  fields.ayat.disabled = fields.ayat.hidden || text !== "";
  fields.text.setCustomValidity(fields.ayat.hidden && !text ? "Type what is said." : "");
  fields.aya.max = fields.aya_end.max = data.ayahCounts[fields.numbering.value]?.[fields.sura.valueAsNumber] ?? "";
  fields.aya_end.min = fields.aya.value;
}

function typedLabel() {
  const note = fields.note.value.trim() || undefined;
  if (fields.ayat.disabled) return { text: fields.text.value.trim(), note };
  return {
    sura: fields.sura.valueAsNumber,
    aya: fields.aya.valueAsNumber,
    aya_end: fields.aya_end.valueAsNumber || fields.aya.valueAsNumber,
    numbering: fields.numbering.value,
    has_basmala: fields.has_basmala.checked,
    has_istiadha: fields.has_istiadha.checked,
    note,
  };
}

function save() {
  const content = { format_version: data.formatVersion, decisions: allDecisions() };
  const file = new Blob([`${JSON.stringify(content, null, 1)}\n`], { type: "application/json" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: data.fileName }).click();
  hasUnkeptEdits = false;
}

for (const { element, choices } of entries) {
  for (const button of element.querySelectorAll(".decide button")) {
    button.addEventListener("click", () => {
      const { sha256, id, accept } = choices;
      if (button.value === "relabel") askForLabel(choices);
      else if (decisionFor(sha256)?.action === button.value) decide(sha256, null);
      else decide(sha256, button.value === "accept" ? accept : { sha256, id, action: "reject" });
    });
  }
}

for (const link of document.querySelectorAll("a[data-kind]")) {
  link.addEventListener("click", () => {
    byId("filters").reset();
    filters.dataset.value = link.dataset.dataset;
    filters.kind.value = link.dataset.kind;
    applyFilters();
  });
}

let playing;
byId("entries").addEventListener(
  "play",
  ({ target }) => {
    if (playing !== target) playing?.pause();
    playing = target;
  },
  { capture: true },
);
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("save").addEventListener("click", save);
dialog.addEventListener("input", constrainLabel);
addEventListener("beforeunload", (event) => hasUnkeptEdits && event.preventDefault());
addEventListener("storage", () => {
  recallEdits();
  showDecisions();
});

recallEdits();
keepEdits();
showDecisions();
applyFilters();
