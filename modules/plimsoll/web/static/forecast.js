// Over the composer: how the message will be read, before it is sent.

import { attached } from "./attachment-tray.js";
import { button, el, problem, redraw } from "./dom.js";
import { serving } from "./engine.js";
import { call, current, watch } from "./live.js";

const PAUSE_MS = 500;
const SURELY_SHORT = 500; // characters

export function forecastLine() {
  const node = el("div.forecast", { role: "status", hidden: true });
  let [asked, timer] = [null, null];

  function show(content) {
    node.hidden = !content;
    node.classList.toggle("whole", Boolean(content?.whole));
    redraw(node, content, () => content && lines(content, lengthen));
  }

  async function lengthen(n_ctx) {
    show({ description: "Loading the model with a longer context…" });
    document.querySelector("#message textarea").focus();
    try {
      await call("lengthen_context", { n_ctx });
      asked = null;
      ask();
    } catch (error) {
      show({ error: error.message });
    }
  }

  function ask() {
    const tickets = attached().map((item) => item.ticket).filter(Boolean);
    const values = { chat: current("openChat"), text: current("draft") ?? "", tickets };
    const model = serving(current("engine"));
    const question = JSON.stringify([values, model]);
    if (question === asked) return;
    asked = question;
    clearTimeout(timer);
    if (!model || (!tickets.length && values.text.length < SURELY_SHORT)) return show(null);
    timer = setTimeout(async () => {
      const forecast = await call("forecast", values).catch((error) => ({ error: error.message }));
      if (asked === question) show(forecast);
    }, PAUSE_MS);
  }

  for (const topic of ["attachments", "draft", "engine"]) watch(topic, ask);
  return node;
}

function lines({ description, longer, error }, lengthen) {
  if (error) return problem(error);
  if (!longer) return el("p", {}, description);
  return [onePassOffer(longer, () => lengthen(longer)), el("p", {}, description)];
}

export function onePassOffer(n_ctx, accept) {
  const words = `One pass reads it better, and a context of ${n_ctx.toLocaleString("en")} fits in memory.`;
  return el("div.one-pass", {}, el("p", {}, words), button("Reload for one pass", accept, ".small.primary"));
}
