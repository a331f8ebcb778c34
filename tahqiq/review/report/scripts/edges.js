// Moving a cut's two edges, on the recording around them.

import { fragment } from "backend";
import { follow, play } from "player";

const SECONDS_TO_HEAR = 1.5;
const SHORTEST_CUT = 0.1;

/** Fills `details` when it is first opened. `move` takes the edge that has changed. */
export function setUpEdges(details, clip, move, opened) {
  const body = details.lastElementChild;
  details.addEventListener("toggle", async () => {
    if (!details.open || body.querySelector("audio")) return;
    try {
      body.replaceChildren(await fragment("edges", clip));
    } catch (error) {
      body.firstElementChild.textContent = error.message;
      return;
    }
    follow(body.querySelector("audio"));
    for (const edge of body.querySelectorAll(".edge")) setUpEdge(edge, body, move);
    opened();
  });
}

export function showEdges(details, edges) {
  for (const edge of details.querySelectorAll(".edge:not(:has(:active))")) {
    const input = edge.querySelector("input");
    input.value = edges[input.name];
    draw(edge, input.valueAsNumber);
  }
}

function draw(edge, at) {
  const { min, max } = edge.querySelector("input");
  const shift = at - edge.dataset.published;
  edge.style.setProperty("--at", (at - min) / (max - min));
  const moved = Math.abs(shift) > 0.006 ? ` (${shift > 0 ? "+" : "−"}${Math.abs(shift).toFixed(2)})` : "";
  edge.querySelector(".at").textContent = `${at.toFixed(2)} s${moved}`;
}

function setUpEdge(edge, body, move) {
  const [input, audio] = [edge.querySelector("input"), body.querySelector("audio")];
  const isStart = input.name === "start";
  const hear = (isAfter) => {
    const at = input.valueAsNumber;
    play(audio, isAfter ? at : Math.max(at - SECONDS_TO_HEAR, 0), isAfter ? at + SECONDS_TO_HEAR : at);
  };
  const allowed = () => {
    const other = body.querySelector(`[name=${isStart ? "end" : "start"}]`).valueAsNumber;
    const at = input.valueAsNumber;
    return isStart ? Math.min(at, other - SHORTEST_CUT) : Math.max(at, other + SHORTEST_CUT);
  };
  // Firefox sends no `change` for a key if the value was set during its `input`.
  input.addEventListener("input", () => draw(edge, allowed()));
  input.addEventListener("change", () => {
    input.value = allowed();
    move({ [input.name]: input.valueAsNumber });
    hear(isStart);
  });
  for (const button of edge.querySelectorAll("button")) {
    button.addEventListener("click", () => hear(isStart === (button.value === "inside")));
  }
}
