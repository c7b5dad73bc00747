// Keeps the open document in step with the server. What was typed stays here until the server has it.

import { keep, recall } from "./keep.js";
import { call, watch } from "./live.js";

const AUTOSAVE_MS = 400;
const RETRY_MS = 3000;
const COPIED = "That document was changed or deleted elsewhere, so your text is kept as this new one.";

export class OpenDocument {
  id = Number(recall("notebook.open", "sessionStorage") ?? recall("notebook.open")) || null;
  revision = 0; // that of the text on show, or on which it was typed
  state = null; // the server's last word on it
  unsaved = null;
  refusal = null;
  notice = null;
  #typist = Math.random().toString(36).slice(2);
  #awaited = 0; // the revision that a change will lead to
  #holds = 0; // calls during which nothing may be typed
  #oldest = 0; // news of an earlier revision is an echo of our own typing
  #queue = Promise.resolve();
  #timer = null;
  #heard = null;

  constructor(onChange) {
    this.onChange = onChange;
    watch("notebook", (news) => this.#hear(news));
    watch("connected", (connected) => connected && this.open(this.id));
  }

  get busy() {
    const changing = this.#holds > 0 || this.#awaited > this.revision || Boolean(this.state?.running);
    return changing || !(this.state || this.unsaved);
  }

  /** Whether `state` is what is on show, and not an echo of earlier typing. */
  get settled() {
    return !this.unsaved && this.state?.revision === this.revision;
  }

  typed(writing) {
    this.unsaved = writing;
    this.refusal = null;
    this.#keepUnsaved();
    this.#saveIn(AUTOSAVE_MS);
    this.onChange();
  }

  save() {
    return this.#inTurn(() => this.#save());
  }

  /** `which` is an id, null for the latest, or a function that makes a document and gives its id. */
  open(which) {
    const again = which === this.id;
    return this.#inTurn(async () => {
      this.notice = null;
      if (!this.state) this.#recallUnsaved();
      await this.#save();
      await this.#follow(again ? this.id : typeof which === "function" ? await which() : which);
    }, !again);
  }

  /** Saves first. */
  run(action, values = {}) {
    const { id } = this;
    return this.#inTurn(async () => {
      await this.#save();
      if (this.id === id) await call(action, { document: id, ...values });
    });
  }

  /** As `run`, but the text cannot be typed in until the change has come back. */
  change(action, values = {}) {
    const { id } = this;
    return this.#inTurn(async () => {
      await this.#save();
      if (this.id !== id) return;
      const { revision } = this;
      this.notice = null;
      await call(action, { document: id, revision, ...values });
      this.#awaited = revision + 1;
    }, true);
  }

  /** One at a time, so that each knows the revision that the last one left. */
  #inTurn(work, holdsTyping = false) {
    this.#holds += holdsTyping;
    this.onChange();
    this.#queue = this.#queue
      .then(work)
      .then(() => (this.refusal = null), (error) => (this.refusal = error.message))
      .then(() => {
        this.#holds -= holdsTyping;
        this.#adopt();
      });
    return this.#queue;
  }

  #saveIn(milliseconds) {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      if (this.unsaved) this.save();
    }, milliseconds);
  }

  async #save() {
    const { unsaved: writing, id: document, revision } = this;
    if (!writing) return;
    const saved = await call("save_notebook", { document, revision, typist: this.#typist, ...writing }).catch((error) => {
      this.#saveIn(RETRY_MS);
      throw error;
    });
    if (this.unsaved === writing) this.unsaved = null;
    keep(`notebook.unsaved.${document}`, null);
    [this.id, this.revision, this.#oldest] = [saved.id, saved.revision, saved.revision];
    this.#keepUnsaved();
    if (saved.id === document) return;
    this.notice = COPIED;
    await this.#follow(saved.id);
  }

  async #follow(wanted) {
    this.#heard = null;
    const id = await call("open_notebook", { document: wanted });
    if (id !== this.id && this.unsaved) return this.#save(); // typed in one that has just been deleted
    if (id !== this.id) this.state = null;
    [this.id, this.#awaited, this.#oldest] = [id, 0, 0];
    for (const storage of ["sessionStorage", "localStorage"]) keep("notebook.open", id, storage);
    if (!this.state) this.#recallUnsaved();
  }

  /** What a page that was closed or reloaded could not save. */
  #recallUnsaved() {
    const left = JSON.parse(recall(`notebook.unsaved.${this.id}`));
    if (!left) return;
    this.revision = left.revision;
    this.typed(left.writing);
  }

  #keepUnsaved() {
    if (!this.unsaved) return;
    keep(`notebook.unsaved.${this.id}`, JSON.stringify({ revision: this.revision, writing: this.unsaved }));
  }

  #hear(news) {
    if (news.gone) return news.id === this.id && !this.unsaved && this.open(this.id);
    this.#heard = { writing: this.#heard?.writing, ...news };
    this.#adopt();
  }

  #adopt() {
    const heard = this.#heard;
    if (heard?.writing && heard.id === this.id && !this.unsaved && heard.revision >= this.#oldest) {
      [this.state, this.revision] = [heard, heard.revision];
    }
    this.onChange();
  }
}
