// The parts of one reading: the strip that shows which were read, and the notes on each.

import { counted } from "./attachment-chip.js";
import { passageButton } from "./citations.js";
import { el, fill, problem } from "./dom.js";
import { icon } from "./icons.js";
import { call } from "./live.js";

const MOST_WITH_GAPS = 60;

/** They come by calls, since a book has hundreds and the reply's changes must stay small. */
export class Parts {
  strips = el("div.strips");
  list = el("div.reading-list");
  #passages = null;
  #cells = [];
  #noted = 0;
  #busy = false;
  #notes = el("ol.notes", { tabindex: 0, "aria-label": "Notes on each part" });
  #summary = el("span");
  #fold = el("details.notes-fold", {}, el("summary", {}, icon("right"), this.#summary), this.#notes);
  #folded = null; // the state that the fold last followed

  constructor(chat, open) {
    Object.assign(this, { chat, open });
  }

  async update(reading, running) {
    Object.assign(this, { reading, running });
    if (this.#busy) return;
    this.#busy = true;
    try {
      await this.#catchUp();
      this.#show();
    } catch (error) {
      fill(this.list, problem(error.message));
    } finally {
      this.#busy = false;
    }
  }

  async #catchUp() {
    const about = { chat: this.chat, reading: this.reading.id };
    if (!this.#passages) {
      this.#passages = await call("reading_passages", about);
      fill(this.strips, this.reading.documents.map((each, index) => this.#strip(each, index)));
    }
    while (this.#noted < this.reading.noted) {
      const notes = await call("reading_notes", { ...about, skip: this.#noted });
      if (!notes.length) break;
      const atEnd = this.#notes.scrollHeight - this.#notes.scrollTop - this.#notes.clientHeight < 30;
      notes.forEach((each) => this.#add(each));
      if (atEnd && this.running) this.#notes.scrollTop = this.#notes.scrollHeight;
    }
  }

  #show() {
    const { method, total, documents } = this.reading;
    if (method === "parts") {
      this.#summary.textContent = `Notes on ${this.#noted.toLocaleString("en")} of ${counted(total, "part")}`;
      if (this.#noted && !this.#fold.isConnected) fill(this.list, this.#fold);
      // Open while they come, and out of the answer's way after; unless the user is in there.
      if (this.#folded !== this.running && !this.#fold.matches(":focus-within")) this.#fold.open = this.running;
      this.#folded = this.running;
    } else if (!this.list.querySelector(".passage")) {
      fill(this.list, this.#passages.map((each) => passageButton(each, this.open, this.#place(each))));
    }
    [...this.strips.querySelectorAll(".strip")].forEach((strip, index) => {
      const own = this.#cells.filter((cell, part) => this.#passages[part].document === index);
      const read = own.filter((cell) => cell.classList.contains("read")).length;
      const amount = method === "parts" ? `${read} of ${counted(own.length, "part")}` : counted(read, "passage");
      strip.setAttribute("aria-label", `${documents[index].name}: ${amount} read`);
    });
  }

  #strip({ name, characters }, document) {
    const inParts = this.reading.method === "parts";
    const cells = this.#passages.map((passage, part) => {
      if (passage.document !== document) return null;
      // Parts overlap, and are drawn only up to the next one.
      const next = this.#passages[part + 1];
      const end = inParts && next?.document === document ? next.start : passage.end;
      const cell = el(inParts ? "span" : "span.read", { title: passage.label, onclick: () => this.open(passage) });
      cell.style.left = `${(100 * passage.start) / characters}%`;
      cell.style.width = `${(100 * (end - passage.start)) / characters}%`;
      return (this.#cells[part] = cell);
    });
    const strip = el("div.strip", { role: "img", "aria-label": name }, cells);
    strip.classList.toggle("gapped", inParts && this.#passages.length <= MOST_WITH_GAPS);
    return [this.reading.documents.length > 1 && el("bdi.hint", {}, name), strip];
  }

  #add({ part, text, unverified }) {
    const passage = this.#passages[part];
    const item = el(
      "li",
      { value: part + 1 },
      passageButton(passage, this.open, passage.pages ? `Part ${part + 1}, ${this.#place(passage)}` : this.#place(passage)),
      text ? el("p", {}, text) : el("p.hint", {}, "Nothing in this part bears on it."),
      unverified.map((quote) => el("p.hint", {}, `Given as a quote, but not in the source: “${quote}”`)),
    );
    let before = this.#notes.lastChild;
    while (before?.value > item.value) before = before.previousSibling;
    if (before) before.after(item);
    else this.#notes.prepend(item);
    this.#cells[part].classList.add("read");
    this.#noted += 1;
  }

  /** Without the file's name, where there is only one. */
  #place({ label }) {
    const [{ name }, other] = this.reading.documents;
    return other || !label.startsWith(`${name}, `) ? label : label.slice(name.length + 2).replace(/^part|^line/, capitalised);
  }
}

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);
