// Around a reply that read documents: how it read them, what to do next, and its references.

import { counted } from "./attachment-chip.js";
import { linkCitations, passageButton } from "./citations.js";
import { button, download, el, note, redraw } from "./dom.js";
import { onePassOffer } from "./forecast.js";
import { icon } from "./icons.js";
import { call, current, publish } from "./live.js";
import { continueReply, regenerate } from "./message-commands.js";
import { Parts } from "./reading-parts.js";
import { openSource } from "./source-viewer.js";

export function showReading(node, change) {
  const reading = change.extras?.reading;
  if (!reading?.method || !Array.isArray(reading.documents)) return;
  if (node.reading?.id !== reading.id) {
    node.reading?.remove();
    node.reading = new Reading(node, reading);
  }
  node.reading.update(reading, change);
}

class Reading {
  #chat = current("openChat");
  #head = el("div.reading-head");
  #next = el("div.reading-next");
  #references = el("div.references");
  #reloading = false;

  constructor(node, { id, method, documents }) {
    Object.assign(this, { node, id });
    this.open = (passage) => openSource(this.#chat, documents[passage.document], passage);
    this.parts = method !== "whole" && new Parts(this.#chat, this.open);
    const attributes = { role: "group", "aria-label": "How it was read", "data-method": method };
    this.card = el("div.reading", attributes, this.#head, this.parts?.strips, this.parts?.list, this.#next);
    node.parts.before.append(this.card);
    node.parts.after.append(this.#references);
  }

  remove() {
    this.card.remove();
    this.#references.remove();
  }

  update(reading, change) {
    const running = change.state === "streaming";
    const state = JSON.stringify([reading, running, this.#reloading]);
    const citations = Array.isArray(reading.citations) ? reading.citations : [];
    if (citations.length) linkCitations(this.node.parts.content, citations, this.open);
    if (state === this.state) return;
    this.state = state;
    const title = titleOf(reading, running);
    redraw(this.#head, [title, running], () => [
      icon("document"),
      el("div", {}, el("p.reading-title", {}, title), ...explanation(reading, running)),
    ]);
    if (this.parts) this.parts.update(reading, running);
    redraw(this.#next, [running, reading.finished, this.#reloading], () => this.#choices(reading, running));
    redraw(this.#references, [citations, reading.finished], () => reading.finished && [
      ...citations.map((citation) => passageButton(citation, this.open)),
      el("button.passage.export", { type: "button", onclick: () => this.#export(reading) }, icon("download"), "Export"),
    ]);
  }

  #choices({ method, longer, finished }, running) {
    if (this.#reloading) return note("Loading the model with a longer context…");
    const { id } = this.node.change;
    // In place, unless some of the answer had been written.
    const resume = () => (this.node.change.text ? regenerate(id) : continueReply(id));
    return [
      longer && onePassOffer(longer, () => this.#readInOnePass(longer)),
      !running && !finished && method === "parts" && button("Resume", resume, ".small.primary"),
      !running && method === "passages" && button("Read everything", () => this.#ask("read_everything"), ".small"),
    ];
  }

  async #readInOnePass(n_ctx) {
    this.#setReloading(true);
    try {
      if (this.node.change.state === "streaming") await call("stop", { chat: this.#chat });
      await call("lengthen_context", { n_ctx });
      await this.#ask("regenerate", { begin: "" });
    } catch (error) {
      publish("refusal", error.message);
    }
    this.#setReloading(false);
  }

  #setReloading(reloading) {
    this.#reloading = reloading;
    this.update(this.node.change.extras.reading, this.node.change);
  }

  async #ask(action, values) {
    try {
      await call(action, { chat: this.#chat, message: this.node.change.id, ...values });
      publish("writing", this.#chat);
      document.querySelector("#message textarea").focus();
    } catch (error) {
      publish("refusal", error.message);
    }
  }

  async #export({ id, documents }) {
    try {
      const text = await call("export_reading", { chat: this.#chat, reading: id });
      download(`${documents[0].name.replace(/\.\w+$/, "")} - answer.md`, text);
    } catch (error) {
      publish("refusal", error.message);
    }
  }
}

function titleOf({ method, documents, total, noted, finished }, running) {
  const own = (name) => (name === "Your message" ? "your message" : name);
  const what = documents.length > 2 ? counted(documents.length, "document") : documents.map(({ name }) => own(name)).join(" and ");
  const verb = running ? "Reading" : "Read";
  if (method === "whole") return `${verb} all of ${what} in one pass`;
  if (method === "passages") return `${verb} ${counted(total, "passage")} of ${what}`;
  if (running || finished) return `${verb} all of ${what} in ${counted(total, "part")}`;
  return `Stopped after ${noted.toLocaleString("en")} of ${counted(total, "part")} of ${what}`;
}

function explanation({ method, description, instruction, finished }, running) {
  const isCurrent = method === "passages" || (method === "parts" && running);
  return [
    isCurrent && el("p.hint", {}, description),
    method === "parts" && !running && !finished && el("p.hint", {}, "The parts that were finished are kept."),
    instruction && el("p.hint", {}, `Instruction: ${instruction}`),
  ];
}
