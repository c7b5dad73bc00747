// Buttons, and the line over the composer that says what is going on.

const SHAPES = {
  microphone: '<rect x="9" y="3" width="6" height="11" rx="3"/><path d="M5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21"/>',
  speaker: '<path d="M4 9.5h3l5-4v13l-5-4H4zM15.5 9.5a3.6 3.6 0 0 1 0 5M18 6.5a7.6 7.6 0 0 1 0 11"/>',
  muted: '<path d="M4 9.5h3l5-4v13l-5-4H4zM16 9.5l5 5M21 9.5l-5 5"/>',
};

function make(tag, className, properties = {}) {
  return Object.assign(document.createElement(tag), { className }, properties);
}

function tool(shape, label, onclick) {
  const button = make("button", "tool speech-tool", { type: "button", title: label, ariaLabel: label, onclick });
  drawShape(button, shape);
  return button;
}

function drawShape(button, shape) {
  button.innerHTML = `<svg class="glyph" viewBox="0 0 24 24" aria-hidden="true">${SHAPES[shape]}</svg>`;
}

function listen(type, listener, capture = false) {
  document.addEventListener(type, listener, { capture, signal: plimsoll.signal });
}

/** While it is on show, the download from a repository that starts with `source` takes the place of its words. */
class StatusLine {
  #words = make("span", "speech-words", { role: "status" });
  #buttons = make("span", "speech-buttons");
  #node = make("div", "speech-status", { hidden: true });
  #text = "";
  #timer;

  constructor(source) {
    this.source = source;
    this.#node.append(this.#words, this.#buttons);
    plimsoll.place("above", this.#node);
  }

  /** `state` is "recording", "working" or "problem". `actions` are by their labels. */
  show(state, text, actions) {
    this.hide();
    this.#node.dataset.state = state;
    this.#node.hidden = false;
    this.#words.textContent = this.#text = text;
    const button = ([label, onclick]) => make("button", "button small quiet", { type: "button", textContent: label, onclick });
    this.#buttons.replaceChildren(...Object.entries(actions).map(button));
    if (state === "working") this.#timer = setInterval(() => this.#showDownload(), 1000);
  }

  fail(text, actions = {}) {
    this.show("problem", text, { ...actions, Dismiss: () => this.hide() });
  }

  hide() {
    clearInterval(this.#timer);
    this.#timer = null;
    if (this.#node.contains(document.activeElement)) document.querySelector("#message textarea").focus();
    this.#node.hidden = true;
  }

  async #showDownload() {
    const timer = this.#timer;
    // The request that waits for the download reports any failure.
    const stages = await plimsoll.fetch("/downloads").then((answer) => answer.json(), () => ({}));
    if (timer !== this.#timer) return;
    const stage = Object.entries(stages).find(([repository]) => repository.startsWith(this.source))?.[1];
    this.#words.textContent = stage || this.#text;
    if (!stage) clearInterval(timer);
  }
}
