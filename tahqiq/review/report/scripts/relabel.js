// The dialog in which a clip gets another label, with its sound and a preview of the text.

import { byId, settings } from "page";
import { follow } from "player";

const dialog = byId("relabel");
const fields = dialog.querySelector("form").elements;
const audio = dialog.querySelector("audio");
const texts = new Map();
let riwaya;
let seconds;

/** Keeps the letters and their marks, as a recitation's label has nothing else. */
const recited = (text) => text.replace(/\p{Cf}/gu, "").replace(/[^\p{L}\p{M}]+/gu, " ").trim();

function whyTooLong(text) {
  const count = text.replace(/\p{M}/gu, "").replace(/\s+/g, " ").length;
  const isTooLong = count > settings.mostCharactersASecond * seconds;
  return isTooLong ? `Nobody says ${count.toLocaleString("en")} characters in ${seconds.toFixed(1)} s.` : "";
}

/** Returns a promise of the riwaya's ayat in a numbering. */
function quranIn(numbering) {
  const src = `assets/${riwaya}-${numbering}.js`;
  if (!texts.has(src)) {
    const script = document.head.appendChild(Object.assign(document.createElement("script"), { src }));
    texts.set(src, new Promise((resolve) => {
      script.onload = () => resolve(script.quran);
      script.onerror = () => resolve(void texts.delete(src));
    }));
  }
  return texts.get(src);
}

/** Opens the dialog on the label `shown`, and calls `relabel` with the new one. */
export function askForLabel(options, shown, sound, relabel) {
  ({ riwaya, seconds } = options);
  const start = shown ?? options.claim;
  const names = options.numberings.map((name) => new Option(name[0].toUpperCase() + name.slice(1), name));
  fields.numbering.replaceChildren(new Option("Choose…", ""), ...names);
  for (const name of ["sura", "aya", "text", "note"]) fields[name].value = start[name] ?? "";
  for (const name of ["has_istiadha", "has_basmala"]) fields[name].checked = Boolean(start[name]);
  fields.numbering.value = shown?.numbering ?? options.numbering ?? "";
  fields.aya_end.value = start.aya_end > start.aya ? start.aya_end : "";
  fields.ayat.hidden = fields.preview.hidden = !riwaya;
  audio.hidden = !sound;
  if (sound) audio.src = sound;
  byId("relabelled").textContent = options.id;
  byId("text-caption").textContent = riwaya ? "Or its words, if it is not whole ayat" : "Its words";
  fields.confirm.form.onsubmit = ({ submitter }) => void (submitter === fields.confirm && relabel(typedLabel()));
  update();
  dialog.showModal();
  (fields.ayat.disabled ? fields.text : fields.sura).select();
  (fields.ayat.disabled ? fields.text : fields.sura).focus();
}

async function update() {
  const typed = fields.text.value.trim();
  const text = riwaya ? recited(typed) : typed;
  const isArabic = /\p{Script=Arabic}/u.test(text) && !/(?![\p{Script=Arabic}\u0640])\p{L}/u.test(text);
  const wrong = riwaya ? typed && !isArabic && "A recitation’s words must be in Arabic letters." : !text && "Type what is said.";
  const problem = wrong || whyTooLong(text);
  fields.text.setCustomValidity(problem);
  fields.aya_end.setCustomValidity("");
  fields.ayat.disabled = !riwaya || typed !== "";
  fields.copy.hidden = true;
  if (fields.ayat.disabled) return void (fields.preview.value = problem || text);

  const quran = fields.numbering.value ? await quranIn(fields.numbering.value) : undefined;
  if (fields.ayat.disabled) return;
  const { sura, aya, aya_end, has_basmala, has_istiadha } = typedLabel();
  const ayat = quran?.suras[sura - 1];
  fields.aya.max = fields.aya_end.max = ayat?.length ?? "";
  fields.aya_end.min = fields.aya.value;
  if (!(ayat && aya >= 1 && aya <= aya_end && aya_end <= ayat.length)) {
    fields.preview.value = ayat ? `Surah ${sura} has ${ayat.length} ayat.` : "Give the numbers, and their words show here.";
    return;
  }
  const said = ayat.slice(aya - 1, aya_end);
  const formulas = [has_istiadha && quran.istiadha, has_basmala && !(sura === 1 && said[0] === quran.basmala) && quran.basmala];
  const label = [...formulas, ...said].filter(Boolean).join(" ");
  const tooLong = whyTooLong(label);
  fields.aya_end.setCustomValidity(tooLong);
  fields.preview.value = tooLong ? `${tooLong} Choose fewer ayat, or keep just the words that are said.` : label;
  Object.assign(fields.copy, { hidden: label.length > fields.text.maxLength, value: label });
}

function typedLabel() {
  const note = fields.note.value.trim() || undefined;
  const place = {
    sura: fields.sura.valueAsNumber,
    aya: fields.aya.valueAsNumber,
    aya_end: fields.aya_end.valueAsNumber || fields.aya.valueAsNumber,
    numbering: fields.numbering.value,
  };
  if (!fields.ayat.disabled) return { ...place, has_basmala: fields.has_basmala.checked, has_istiadha: fields.has_istiadha.checked, note };
  const text = fields.text.value.trim();
  const isPlaced = riwaya && place.numbering && place.sura && place.aya && place.aya <= place.aya_end;
  return { ...(isPlaced && place), text: riwaya ? recited(text) : text, note };
}

follow(audio);
dialog.addEventListener("input", update);
dialog.addEventListener("close", () => audio.pause());
fields.copy.addEventListener("click", () => {
  fields.text.value = fields.copy.value;
  fields.text.focus();
  update();
});
