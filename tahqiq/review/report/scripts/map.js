// A reciter's map is one link, as a link for each surah would slow a page of a hundred reciters.
// It leads to the surah under the pointer.

import { byId } from "page";

function aim({ target, offsetX }) {
  if (!target.matches("a.map")) return;
  const counts = target.dataset.counts.split(",");
  const at = Math.min(Math.max(Math.floor((offsetX / target.clientWidth) * counts.length), 0), counts.length - 1);
  target.title = `Surah ${at + 1}: ${counts[at]} ayat`;
  target.hash = target.hash.replace(/(&q=.*)?$/, `&q=${at + 1}:`);
}

for (const name of ["pointermove", "pointerdown"]) byId("overview").addEventListener(name, aim);
