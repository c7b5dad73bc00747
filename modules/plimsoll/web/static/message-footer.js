// Under a message: its versions, what can be done with it, and how it came to be.

import { copy, details, el, iconButton } from "./dom.js";
import { icon } from "./icons.js";
import { HINTS } from "./keys.js";
import { menuButton } from "./menu.js";
import { branchOff, continueReply, deleteMessage, pinMessage, regenerate, selectVersion } from "./message-commands.js";
import { startEditing } from "./message-editor.js";

export function footer(node) {
  const { id, role, text, versions, pinned, edited, error, cutShort } = node.change;
  const isReply = role === "assistant";
  const tools = [
    text && iconButton("copy", "Copy", (event) => copy(text, event.currentTarget)),
    iconButton("edit", "Edit", () => startEditing(node)),
    isReply && worded(iconButton("again", "Regenerate", () => regenerate(id)), error),
    menuButton("More", () => more(node)),
  ];
  const [summary, record] = isReply ? recordOf(node.change) : [];
  return [
    el(
      "div.turn-footer",
      {},
      versions.length > 1 && switcher(id, versions),
      pinned && el("span.tag", {}, icon("pin"), "Pinned"),
      edited && el("span.tag", {}, "Edited"),
      el("div.tools", {}, tools),
      cutShort && worded(iconButton("continue", "Continue", () => continueReply(id)), true, "carry-on"),
      summary,
    ),
    record,
  ];
}

function worded(control, wanted, ...classes) {
  if (!wanted) return control;
  control.append(control.title);
  control.classList.add("worded", ...classes);
  return control;
}

function more(node) {
  const { id, role, pinned, text } = node.change;
  const next = node.dataset.side === "first" ? node.nextElementSibling.nextElementSibling : node.nextElementSibling;
  const isLast = !next && !node.classList.contains("passed-over");
  const carryOn = { label: "Continue", icon: "continue", hint: isLast && HINTS.continue, run: () => continueReply(id) };
  return [
    role === "assistant" && text && carryOn,
    role === "user" && isLast && { label: "Get a reply", icon: "again", run: () => regenerate(id) },
    { label: "Branch into a new chat", icon: "branch", run: () => branchOff(id) },
    { label: pinned ? "Unpin" : "Pin in the context", icon: "pin", run: () => pinMessage(id, !pinned) },
    { label: "Delete", icon: "delete", danger: true, run: () => deleteMessage(id) },
  ];
}

function switcher(id, versions) {
  const at = versions.indexOf(id);
  const step = (shape, label, to) => {
    const control = iconButton(shape, label, () => to && selectVersion(to));
    control.setAttribute("aria-disabled", !to); // `disabled` would drop the focus at either end
    return control;
  };
  return el(
    "div.versions",
    { role: "group", "aria-label": "Versions" },
    step("left", "Previous version", versions[at - 1]),
    el("span", {}, `${at + 1} of ${versions.length}`),
    step("right", "Next version", versions[at + 1]),
  );
}

/** The figures, as a button that unfolds the whole record. */
function recordOf({ figures, record }) {
  if (!record.length) return [];
  const rows = record.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
  const list = el("dl.record", { hidden: true }, rows);
  const onclick = () => {
    list.hidden = !list.hidden;
    summary.setAttribute("aria-expanded", !list.hidden);
  };
  const attributes = { type: "button", title: "About this reply", "aria-expanded": "false", "data-key": "record", onclick };
  const summary = el("button.figures", attributes, details(figures.length ? figures : ["Details"]));
  return [summary, list];
}
