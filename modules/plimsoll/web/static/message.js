// One message of the transcript. Its node keeps the last change, as `change`.

import { showRounds } from "./calls.js";
import { el, note, problem, progress, redraw, showStage } from "./dom.js";
import { icon } from "./icons.js";
import { address, current } from "./live.js";
import { showColumn } from "./message-column.js";
import { footer } from "./message-footer.js";
import { decorateMessage } from "./slots.js";

const LABELS = { assistant: "Reply", user: "Your message", system: "System message" };

export function createMessage({ id, role }) {
  const parts = {
    speaker: el("div.speaker"),
    before: el("div.extras.before"),
    content: el(role === "assistant" ? "div.content.markdown" : "div.content"),
    after: el("div.extras.after"),
    outcome: el("div.outcome"),
  };
  const node = el(`article.turn.${role}`, { "aria-label": LABELS[role], "data-id": id }, Object.values(parts));
  return Object.assign(node, { parts, speaks: role });
}

export function updateMessage(node, change) {
  const { content, outcome } = node.parts;
  const { state, activity, notes = [], error } = change;
  const streaming = state === "streaming";
  if (!node.change) showSpeaker(node);
  node.change = change;
  if (node.dataset.state !== state) {
    node.dataset.state = state;
    node.setAttribute("aria-busy", streaming);
  }
  if (change.role === "assistant") {
    showColumn(node);
    patch(content, change);
    showReasoning(node, change.reasoning, streaming && !content.firstChild && !activity);
    if (change.rounds) showRounds(node, change.rounds);
  } else {
    redraw(content, change.text, () => change.text);
  }

  const facts = !streaming && [change.figures, change.record, change.versions, change.pinned, change.text];
  redraw(outcome, [Boolean(activity), notes, error, facts], () => [
    activity && progress(activity),
    ...notes.map(note),
    problem(error),
    ...(streaming ? [] : footer(node)),
  ]);
  if (activity) showStage(outcome, activity);
  decorateMessage(node);
}

/** A character's or a persona's name and picture. */
export function showSpeaker(node) {
  const speaker = current("speakers")?.[node.speaks];
  redraw(node.parts.speaker, speaker ?? null, () => speaker && [portrait(speaker), el("span", {}, speaker.name)]);
}

function portrait({ name, picture }) {
  if (picture) return el("img.portrait", { src: picture.startsWith("/") ? address(picture) : picture, alt: "" });
  return el("span.portrait", { "aria-hidden": "true" }, [...name][0]);
}

function patch(container, { keep, blocks }) {
  while (container.children.length > keep) container.lastChild.remove();
  // The only markup that comes over the socket; markdown.py has escaped it.
  if (blocks.length) container.insertAdjacentHTML("beforeend", blocks.join(""));
}

function showReasoning({ parts }, change, thinking) {
  if (!parts.reasoning && !change.blocks.length) return;
  if (!parts.reasoning) {
    parts.reasoning = el("details.reasoning", {}, el("summary", {}, icon("right"), el("span")), el("div.markdown"));
    (parts.rounds ?? parts.content).before(parts.reasoning);
  }
  const label = thinking ? "Thinking…" : "Reasoning";
  redraw(parts.reasoning.firstChild.lastChild, label, () => label);
  patch(parts.reasoning.lastChild, change);
}
