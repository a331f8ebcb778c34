// The keyboard's shortcuts. Each presses a button that the page shows.

import { byId } from "page";

const BUTTONS = {
  j: "#next",
  k: "#previous",
  a: '.decide [value="accept"]',
  l: '.decide [value="relabel"]',
  r: '.decide [value="reject"]',
  u: '.decide [value="undo"]',
  " ": ".play",
};
const IN_THE_LIST = { arrowdown: "#next", arrowup: "#previous" };

addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || byId("clips").hidden) return;
  if (document.querySelector("dialog[open]") || target.matches('input:not([type="range"]), select')) return;
  // On an Arabic keyboard the same keys give other letters.
  const key = (/^[^\0-\x7f]/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
  if (key === " " && target.matches("button:focus-visible, summary")) return;
  if (key === "/") {
    event.preventDefault();
    return byId("filters").elements.q.select();
  }
  const selector = BUTTONS[key] ?? (byId("list").contains(target) ? IN_THE_LIST[key] : undefined);
  if (!selector) return;
  event.preventDefault();
  const button = document.querySelector(selector);
  const mayRepeat = button?.closest("#steps");
  if (button && !button.closest("[hidden], [inert]") && (mayRepeat || !event.repeat)) button.click();
});
