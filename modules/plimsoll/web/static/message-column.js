// Over an answer that has another beside it: its model, its speed, and whether the chat goes on from it.

import { leavingFor } from "./chat-leaving.js";
import { button, el, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { current } from "./live.js";
import { selectVersion } from "./message-commands.js";

/** `place` has its side and whether it is chosen, and is missing for a message that stands alone. */
export function placeColumn(node, place) {
  if (!place && !node.place) return;
  node.place = place;
  if (place) node.dataset.side = place.side;
  else delete node.dataset.side;
  node.classList.toggle("passed-over", Boolean(place && !place.chosen));
  showColumn(node);
}

export function showColumn(node) {
  const { id, column } = node.change;
  if (!column) return;
  if (!node.parts.column) node.prepend((node.parts.column = el("header.column-head")));
  const running = Boolean(node.place && current("conversation")?.running);
  redraw(node.parts.column, [column, node.place, running], () => [
    el("div.column-title", {}, el("bdi.column-model", {}, column.model), column.speed && el("span.column-speed", {}, column.speed)),
    node.place && choice(id, node.place.chosen, running),
    column.host && leavingFor(column.host),
  ]);
}

function choice(id, chosen, running) {
  const label = chosen ? "The chat goes on from this" : "Go on from this";
  const control = button(chosen ? "Chosen" : label, () => chosen || selectVersion(id), ".small.pick");
  if (chosen) control.prepend(icon("check"));
  control.setAttribute("aria-pressed", chosen);
  Object.assign(control, { title: running && !chosen ? "Wait for both answers, or press Stop" : label, disabled: running });
  control.dataset.key = "pick";
  return control;
}
