// A reply's function calls, each after the words that led up to it.

import { button, el, fill, problem, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { call } from "./live.js";

const STATES = {
  waiting: "Waiting",
  asking: "Needs your approval",
  running: "Running",
  done: "Done",
  failed: "Failed",
  denied: "Denied",
  stopped: "Stopped",
};

/** Rounds are only ever added, and a call that has not changed keeps its node, open or folded. */
export function showRounds({ parts }, rounds) {
  if (!parts.rounds) parts.content.before((parts.rounds = el("div.rounds")));
  let place = 0;
  const next = (selector) => parts.rounds.children[place++] ?? parts.rounds.appendChild(el(selector));
  for (const { blocks, calls } of rounds) {
    const [words, markup] = [next("div.markdown"), blocks.join("")];
    // markdown.py has escaped it.
    if (words.markup !== markup) words.innerHTML = words.markup = markup;
    for (const each of calls) showCall(next("div.call"), each);
  }
}

function showCall(node, made) {
  const { name, extension, state, is_cut: isCut } = made;
  const hadFocus = node.contains(document.activeElement);
  node.dataset.call = state;
  redraw(node, made, () => {
    const head = [
      el("code", {}, name),
      el("span.hint", {}, extension),
      el("span.call-state", {}, el("span.dot"), isCut ? `${STATES[state]}, cut to fit` : STATES[state]),
    ];
    const given = section("Arguments", made.arguments);
    if (state === "asking") return question(made, head, given);
    const result = !["waiting", "running"].includes(state) && section("Result", made.result || "(empty)");
    return el("details", {}, el("summary.call-head", { "data-key": "call" }, icon("right"), head), given, result);
  });
  if (hadFocus && !node.contains(document.activeElement)) node.querySelector("summary")?.focus({ preventScroll: true });
}

function section(label, text) {
  return el("div.call-part", {}, el("span.hint", {}, label), el("pre", { tabindex: 0 }, text));
}

function question({ name, ticket }, head, given) {
  const feedback = el("div.feedback");
  const answer = (approve, always) => (event) => {
    // The next call's buttons may take this place between two clicks.
    if (event.detail > 1) return;
    call("answer_call", { ticket, approve, always }).catch((error) => fill(feedback, problem(error.message)));
  };
  const buttons = [
    button("Allow once", answer(true, false), ".primary"),
    button("Always allow this function", answer(true, true)),
    button("Deny", answer(false, false)),
  ];
  const parts = [el("div.call-head", { role: "status" }, head), given, feedback, el("div.call-buttons", {}, buttons)];
  return el("div", { role: "group", "aria-label": `Allow the call of ${name}?` }, parts);
}
