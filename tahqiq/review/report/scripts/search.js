// A report with no server filters and sorts its rows as spellings.py and selection.py do.

const FOLDS = { ٱ: "ا", ے: "ي", ی: "ي", ک: "ك", ة: "ه", ى: "ي" };

const searchable = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{Mn}\u0640\u06e5\u06e6\u200c-\u200f]/gu, "")
    .replace(/[\u0660-\u0669\u06f0-\u06f9]/g, (digit) => digit.charCodeAt(0) % 16)
    .replace(/./g, (letter) => FOLDS[letter] ?? letter);

const needles = (query) =>
  searchable(query)
    .split(/\s+/)
    .map((term) => (/^\d+:\d*$/.test(term) ? ` ${term}${term.endsWith(":") ? "" : " "}` : term));

export function matches(row, { q = "", dataset, partition, tag, listed }) {
  return (
    (!dataset || row.dataset === dataset) &&
    (!partition || row.partition === partition) &&
    (!tag || row.tags.includes(` ${tag} `)) &&
    (!listed || (listed === "kept" ? row.listed !== "rejected" : row.listed === listed)) &&
    needles(q).every((needle) => [row.words, row.names, row.tags].some((held) => held.includes(needle)))
  );
}

const byText = (name) => (a, b) => (a[name] > b[name]) - (a[name] < b[name]);

/** The rows come with the most doubtful first. */
export const ORDERS = {
  id: byText("names"),
  longest: (a, b) => b.seconds - a.seconds,
  shortest: (a, b) => a.seconds - b.seconds,
  random: byText("sha256"),
};
