// A document's text in a dialog, opened at a passage.

import { openDialog } from "./dialog.js";
import { button, el, fill, note, problem, refill } from "./dom.js";
import { call } from "./live.js";

/** With no chat, `key` is an unsent attachment's ticket. */
export function openSource(chat, { key, name }, { start = 0, end = 0, claim = "", label = name } = {}) {
  const text = el("div.source", { tabindex: 0, role: "document", "aria-label": `Text of ${name}` });
  const remarks = el("div.source-remarks");
  openDialog(label, remarks, text);
  fill(text, el("p.hint", {}, "Opening…"));
  const more = { earlier: 0, later: end ? 0 : 1 };

  async function show(side) {
    if (side) more[side] += 1;
    let excerpt;
    try {
      excerpt = await call("excerpt", { chat, key, start, end, claim, ...more });
    } catch (error) {
      return fill(remarks, problem(error.message));
    }
    const fromEnd = text.scrollHeight - text.scrollTop;
    fill(remarks, excerpt.notices.map(note));
    refill(
      text,
      excerpt.earlier && button("Show earlier text", () => show("earlier"), ".small"),
      el("div.source-text", {}, excerpt.pieces.map(piece)),
      excerpt.later && button("Show more", () => show("later"), ".small"),
    );
    if (!side || !text.contains(document.activeElement)) text.focus({ preventScroll: true });
    if (side === "earlier") text.scrollTop = text.scrollHeight - fromEnd;
    const mark = !side && (text.querySelector("mark.closest") ?? text.querySelector("mark"));
    if (mark) text.scrollTop = mark.offsetTop - text.clientHeight / 3;
  }
  show();
}

function piece({ text, cited, page, closest }) {
  return [page && el("span.page-turn", {}, `Page ${page}`), cited ? el(closest ? "mark.closest" : "mark", {}, text) : text];
}
