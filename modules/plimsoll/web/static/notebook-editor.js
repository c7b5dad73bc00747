// The text box. A copy of its text lies under it, unseen but for its marks, and gives it its height.

import { el } from "./dom.js";

const MARGIN_PIXELS = 48;

export class Editor {
  #writing = { text: "", generated: [] };
  #seenFrom = 0; // the model saw nothing before this
  #selected = [0, 0]; // before the edit in progress

  constructor(sheet, onTyped) {
    this.sheet = sheet;
    this.box = sheet.querySelector("textarea");
    this.marks = sheet.querySelector("#notebook-marks");
    this.box.addEventListener("beforeinput", () => (this.#selected = [this.box.selectionStart, this.cursor]));
    this.box.addEventListener("input", () => onTyped(this.#takeTyping()));
    // The notes under a continuation take room from the sheet, and would cover its last lines.
    new ResizeObserver(() => this.following && this.reveal(this.cursor)).observe(sheet);
    sheet.addEventListener("scroll", () => (this.following = this.#inView(this.cursor)), { passive: true });
  }

  get cursor() {
    return this.box.selectionEnd;
  }

  /** The cursor goes to `cursor`, or else to the end of what changed. The view follows if it was there. */
  show(writing, seenFrom, cursor) {
    const before = this.#writing;
    if (writing === before && seenFrom === this.#seenFrom) return;
    const changed = writing.text !== before.text;
    const follow = changed && this.#inView(this.cursor);
    [this.#writing, this.#seenFrom] = [writing, seenFrom];
    if (changed) {
      const { start, oldEnd, newEnd } = difference(before.text, writing.text);
      this.box.setRangeText(writing.text.slice(start, newEnd), start, oldEnd, "end");
      if (cursor !== undefined) this.box.setSelectionRange(cursor, cursor);
    }
    this.#paint();
    if (follow) this.reveal(this.cursor);
  }

  place(cursor) {
    this.box.setSelectionRange(cursor, cursor);
    this.reveal(cursor);
  }

  reveal(position) {
    const [frame, at] = [this.sheet.getBoundingClientRect(), this.#rectangle(position)];
    const margin = Math.min(MARGIN_PIXELS, frame.height / 4);
    this.sheet.scrollTop += Math.max(0, at.bottom + margin - frame.bottom) - Math.max(0, frame.top + margin - at.top);
    this.following = position === this.cursor;
  }

  #inView(position) {
    const [frame, at] = [this.sheet.getBoundingClientRect(), this.#rectangle(position)];
    return at.bottom >= frame.top && at.top <= frame.bottom;
  }

  #rectangle(position) {
    for (const { firstChild: node } of this.marks.children) {
      if (position < node.length) {
        const range = new Range();
        range.setStart(node, position);
        range.setEnd(node, position + 1);
        return range.getBoundingClientRect();
      }
      position -= node.length;
    }
    return this.marks.getBoundingClientRect();
  }

  #takeTyping() {
    const { text: before, generated } = this.#writing;
    const text = this.box.value;
    const [from, to] = this.#selected;
    const { start, oldEnd, newEnd } = difference(before, text, from, before.length - to);
    this.#writing = { text, generated: spansAround(generated, start, oldEnd, newEnd - start) };
    this.#seenFrom = 0;
    this.#paint();
    return this.#writing;
  }

  #paint() {
    const { text, generated } = this.#writing;
    const cuts = [...new Set([0, text.length, this.#seenFrom, ...generated.flat()])].sort((a, b) => a - b);
    const endOf = new Map(generated);
    let generatedUntil = 0;
    const pieces = cuts.slice(1).map((end, index) => {
      const start = cuts[index];
      generatedUntil = endOf.get(start) ?? generatedUntil;
      const byModel = start < generatedUntil;
      return [text.slice(start, end), start < this.#seenFrom ? "unseen" : byModel ? "generated" : ""];
    });
    pieces.push(["\u200b", ""]); // gives an empty last line its height
    while (this.marks.children.length > pieces.length) this.marks.lastChild.remove();
    pieces.forEach(([part, kind], index) => {
      const node = this.marks.children[index] ?? this.marks.appendChild(el("span", {}, new Text()));
      if (node.firstChild.data !== part) node.firstChild.data = part;
      node.className = kind;
    });
  }
}

/** `writing` with the model's `added` text at `at`. */
export function withGenerated({ text, generated }, at, added) {
  return {
    text: text.slice(0, at) + added + text.slice(at),
    generated: [...spansAround(generated, at, at, added.length), [at, at + added.length]],
  };
}

/** What is left of `spans` once the text from `start` to `end` is replaced by one of `length`. */
function spansAround(spans, start, end, length) {
  const shift = length - (end - start);
  return spans
    .flatMap(([from, to]) => [[from, Math.min(to, start)], [Math.max(from, end) + shift, to + shift]])
    .filter(([from, to]) => from < to);
}

function difference(before, after, mostAtStart = Infinity, mostAtEnd = Infinity) {
  const shortest = Math.min(before.length, after.length);
  let [start, kept] = [0, 0];
  while (start < Math.min(shortest, mostAtStart) && before[start] === after[start]) start++;
  while (kept < Math.min(shortest - start, mostAtEnd) && before.at(-1 - kept) === after.at(-1 - kept)) kept++;
  // Never through the middle of an emoji.
  if (/[\ud800-\udbff]/.test(before[start - 1] ?? "")) start--;
  if (kept && /[\udc00-\udfff]/.test(before.at(-kept))) kept--;
  return { start, oldEnd: before.length - kept, newEnd: after.length - kept };
}
