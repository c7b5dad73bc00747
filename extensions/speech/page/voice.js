// Says sentences in turn. The next is fetched while one plays, and no more, so that stopping frees Piper.

let audio = null;

/** Browsers let sound begin only from a click or a key. */
function wakeAudio() {
  audio ??= new AudioContext();
  if (audio.state !== "running") audio.resume();
}

class Voice {
  #stopping = new AbortController();
  #fetched = Promise.resolve(); // settles when the last sentence so far has begun
  #played = Promise.resolve(); // and when it has ended
  #onFailure;

  constructor(onFailure) {
    this.#onFailure = onFailure;
    wakeAudio();
  }

  say(sentence) {
    const { signal } = this.#stopping;
    const next = async () => {
      signal.throwIfAborted();
      const request = { method: "POST", body: JSON.stringify(sentence.toWellFormed()), headers: { "Content-Type": "application/json" }, signal };
      const sound = await audio.decodeAudioData(await (await plimsoll.fetch("/say", request)).arrayBuffer());
      await this.#played;
      signal.throwIfAborted();
      this.#played = this.#play(sound);
    };
    this.#fetched = this.#fetched.then(next).catch((error) => signal.aborted || this.#onFailure(error));
  }

  /** Once all that it has been given is said, or it is stopped. */
  async finished() {
    await this.#fetched;
    await this.#played;
  }

  stop() {
    this.#stopping.abort();
  }

  #play(buffer) {
    const source = new AudioBufferSourceNode(audio, { buffer });
    const { signal } = this.#stopping;
    const cut = () => source.stop();
    signal.addEventListener("abort", cut);
    source.connect(audio.destination);
    source.start();
    return new Promise((resolve) => (source.onended = resolve)).then(() => signal.removeEventListener("abort", cut));
  }
}

plimsoll.signal.addEventListener("abort", () => audio?.close());
