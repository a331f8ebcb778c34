// What every script needs of the page.

export const byId = (id) => document.getElementById(id);
export const settings = JSON.parse(byId("settings").textContent);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function notify(message, { isTrouble = false } = {}) {
  byId("notice").textContent = message;
  byId("notice").classList.toggle("trouble", isTrouble);
}

export function parsed(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

/** Returns a function that runs `task`, and calls `then` only if no later call has overtaken it. */
export function newestOnly(task, then) {
  let newest = 0;
  return async (...given) => {
    const own = ++newest;
    const result = await task(...given).catch((error) => error);
    if (own === newest) then(result, ...given);
  };
}

/** Makes a row of controls one stop for Tab, with the arrow keys moving inside it. */
export function roving(container, selector, first = container.querySelector(selector)) {
  const members = [...container.querySelectorAll(selector)];
  if (first) first.tabIndex = 0;
  container.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key] * (container.dir === "rtl" ? -1 : 1);
    if (!step || event.altKey) return;
    event.preventDefault();
    members[members.indexOf(event.target) + step]?.focus();
  });
}
