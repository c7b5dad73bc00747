// The object `plimsoll` that an extension's script is given. It is public: see docs/extensions.md.

import { address, watch } from "./live.js";
import { inSlot, onMessage } from "./slots.js";

const PLACES = ["tools", "above"];
const UNREACHABLE = "Plimsoll is not answering. Check that it is running in its terminal, then try again.";

/** `signal` is aborted when the extension goes off, and `fail` hears of an error in one of its listeners. */
export function forScript(name, signal, fail) {
  const guarded = (listener) => (value) => {
    try {
      if (!signal.aborted) listener(value);
    } catch (error) {
      fail(error);
    }
  };

  /** Unlike `watch`, it passes over what was published before. */
  function onNext(topics, listener) {
    let isListening = false;
    for (const topic of topics) watch(topic, () => isListening && listener());
    isListening = true;
  }

  return Object.freeze({
    signal,
    async fetch(path, options) {
      const answer = await fetch(address(`/extensions/${encodeURIComponent(name)}${path}`), options).catch((error) => {
        throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
      });
      if (!answer.ok) throw new Error(await answer.text());
      return answer;
    },
    place(where, node) {
      if (!PLACES.includes(where)) throw new Error(`There is no place ${where}. There are: ${PLACES.join(", ")}`);
      if (signal.aborted) return;
      inSlot(where, node);
      signal.addEventListener("abort", () => node.remove());
    },
    onAsk: (listener) => onNext(["sent", "writing"], guarded(listener)),
    onReply(listener) {
      const tell = guarded(listener);
      onMessage((node, { role, state }) => {
        if (role !== "assistant") return;
        const tools = node.querySelector(".turn-footer .tools");
        tell({ content: node.parts.content, streaming: state === "streaming", tools });
      });
    },
  });
}
