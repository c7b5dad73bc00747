// One message of the transcript.

import { copy, details, el, fill, iconButton, note, problem, progress, redraw, showStage } from "./dom.js";
import { act, current } from "./live.js";

export function createMessage(role) {
  const label = role === "assistant" ? "Reply" : "Your message";
  return el(`article.turn.${role}`, { "aria-label": label }, el("div.content"), el("div.outcome"));
}

export function updateMessage(node, change) {
  const [content, outcome] = node.children;
  node.dataset.state = change.state;
  if (change.role !== "assistant") return fill(content, change.text);

  node.setAttribute("aria-busy", change.state === "streaming");
  while (content.children.length > change.keep) content.lastChild.remove();
  // The only markup that comes over the socket; markdown.py has escaped it.
  content.insertAdjacentHTML("beforeend", change.blocks.join(""));

  const { state, activity, figures, notes, error } = change;
  redraw(outcome, [state, Boolean(activity), figures, notes, error], () => [
    activity && progress(activity),
    notes.map(note),
    problem(error),
    state !== "streaming" && footer(change),
  ]);
  showStage(outcome, activity);
}

function footer({ text, figures, model, seed, error }) {
  const again = () => act("regenerate", { chat: current("openChat") });
  const regenerate = iconButton("again", "Regenerate", again);
  if (error) regenerate.append("Regenerate");
  regenerate.classList.add("regenerate");
  const record = details(figures);
  record.title = [model, seed && `seed ${seed}`].filter(Boolean).join(", ");
  return el(
    "div.turn-footer",
    {},
    text && iconButton("copy", "Copy", (event) => copy(text, event.currentTarget)),
    regenerate,
    record,
  );
}
