// Playing a clip, or a stretch of one, with its words lighting up as they are said.

import { roving } from "page";

const stops = new WeakMap();
let playing;

export function play(audio, from = audio.ended ? 0 : audio.currentTime, until = Infinity) {
  audio.currentTime = from;
  stops.set(audio, until);
  audio.play().catch(() => {}); // A pause or another clip has come first.
}

/** Lets one sound play at a time, and stops it where it was asked to. `onFrame` follows it. */
export function follow(audio, onFrame = () => {}) {
  // A paused sound gets no frames, so this also shows where it has stopped.
  const frame = () => {
    if (audio.currentTime >= stops.get(audio)) audio.pause();
    onFrame();
    if (!audio.paused) requestAnimationFrame(frame);
  };
  audio.addEventListener("play", () => {
    if (playing !== audio) playing?.pause();
    playing = audio;
    frame();
  });
}

export const stop = () => playing?.pause();

/** Tells whether the person still looks at the words, and has not scrolled or tabbed on. */
function isFollowed(tile) {
  const [own, pane] = [tile, tile.closest(".scroll")].map((element) => element.getBoundingClientRect());
  return own.bottom > pane.top && own.top < pane.bottom && !document.activeElement.matches(".player ~ * *");
}

export function setUpPlayer(player) {
  const [audio, button] = ["audio", ".play"].map((selector) => player.querySelector(selector));
  const tiles = [...player.querySelectorAll("button.tile")].map((element) => ({
    element,
    start: Number(element.dataset.start),
    end: Number(element.dataset.end),
  }));
  let lit;

  follow(audio, () => {
    const now = audio.currentTime;
    const tile = audio.ended ? undefined : tiles.find(({ start, end }) => start <= now && now < end);
    if (tile !== lit) {
      lit?.element.classList.remove("is-playing");
      tile?.element.classList.add("is-playing");
      if (lit && tile && isFollowed(lit.element)) tile.element.scrollIntoView({ block: "nearest" });
      lit = tile;
    }
    tile?.element.style.setProperty("--played", (now - tile.start) / (tile.end - tile.start));
    player.querySelector(".now").textContent = `${Math.floor(now / 60)}:${(now % 60).toFixed(1).padStart(4, "0")}`;
    button.firstElementChild.textContent = audio.paused ? "Play" : "Pause";
  });
  button.addEventListener("click", () => (audio.paused ? play(audio) : audio.pause()));
  for (const { element, start, end } of tiles) {
    element.addEventListener("click", () => play(audio, start, element.textContent ? end : Infinity));
  }
  for (const mistake of player.parentElement.querySelectorAll(".mistakes button")) {
    const { start, end } = mistake.dataset; // A word that is left out takes no time.
    mistake.addEventListener("click", () => play(audio, Math.max(start - 1, 0), Number(end) + 1));
  }
  roving(player.querySelector(".tiles"), "button:is(.word, .repeated, .foreign)");
}
