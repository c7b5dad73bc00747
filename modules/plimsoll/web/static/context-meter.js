// How much of the context the next prompt takes, and behind a click the prompt itself.

import { attached } from "./attachment-tray.js";
import { openDialog } from "./dialog.js";
import { button, copy, el, fill, iconButton, note, problem } from "./dom.js";
import { counted } from "./fields.js";
import { call, current, publish, watch } from "./live.js";

const PAUSE_MS = 350;
const MOST_SHOWN = 400_000; // characters; a browser is slow to lay out more

export function contextMeter(showStory) {
  const figure = el("span.figure");
  const meter = el("button.context-meter", { type: "button", id: "context-meter", hidden: true }, el("span.ring"), figure);
  let timer;
  let counts; // which chat the figures are of
  let [asking, stale] = [false, false];

  /** One call at a time, and none while the model writes: counting would take a core from it. */
  async function count() {
    stale = asking;
    if (asking || current("conversation")?.running) return;
    asking = true;
    const chat = current("openChat");
    const context = await measure(false).catch(() => null);
    asking = false;
    if (chat === current("openChat")) {
      counts = chat;
      publish("context", context);
    }
    if (stale) count();
  }

  function soon() {
    clearTimeout(timer);
    timer = setTimeout(count, PAUSE_MS);
  }

  watch("context", (context) => {
    meter.hidden = !context;
    if (!context) return;
    const { tokens, size, unseen, inParts, estimated, problem: trouble } = context;
    meter.style.setProperty("--used", `${inParts ? 100 : Math.min(((tokens ?? 0) / size) * 100, 100)}%`);
    meter.dataset.level = trouble ? "over" : unseen || tokens > size - context.replyRoom ? "full" : "fine";
    figure.textContent = inParts ? "In parts" : `${tokens == null ? "?" : `${estimated ? "≈" : ""}${brief(tokens)}`} / ${brief(size)}`;
    meter.title = trouble ?? `Context: ${usage(context)}${unseen ? `, ${counted(unseen, "message")} left out` : ""}. Show the prompt`;
    meter.setAttribute("aria-label", `${figure.textContent}. ${meter.title}`);
  });
  watch("conversation", ({ chat, running }) => running && chat !== counts && publish("context", null));
  watch("sent", (chat) => (counts = chat));
  for (const topic of ["setup", "draft", "attachments", "conversation"]) watch(topic, soon);
  meter.onclick = () => showPrompt(showStory);
  return meter;
}

function measure(withText) {
  const tickets = attached().map((item) => item.ticket).filter(Boolean);
  return call("measure_context", { chat: current("openChat"), draft: current("draft") ?? "", with_text: withText, tickets });
}

async function showPrompt(showStory) {
  const body = el("div.field-list", {}, el("p.hint", {}, "Counting…"));
  const dialog = openDialog("The next prompt", body);
  dialog.classList.add("prompt-view");
  const context = await measure(true).catch((error) => ({ problem: error.message }));
  if (!context || context.problem) return fill(body, (context?.inParts ? note : problem)(context?.problem ?? "No model is loaded."));
  const { text, stop, notes, unseen } = context;
  const toStory = () => (dialog.close(), showStory());
  const copier = iconButton("copy", "Copy the prompt", () => copy(text, copier));
  const what = context.estimated ? "What the server would be sent" : "Exactly as the model would get it";
  const caption = current("draft")?.trim() ? what : `${what}, with … for your message`;
  fill(
    body,
    shares(context),
    notes.map((each) => note(each.replace("did not see", "will not see"))),
    unseen > 0 && el("div.button-row", {}, button("Story so far", toStory, ".small"), el("span.hint", {}, "Sum up what has left, or pin a message to keep it.")),
    el("div.card-head", {}, el("span.field-name", {}, caption), copier),
    el("pre.prompt-text", { tabindex: 0, role: "region", "aria-label": "Prompt" }, text.slice(0, MOST_SHOWN)),
    text.length > MOST_SHOWN && note("Only the start is shown. Copy gives all of it."),
    stop.length > 0 && el("p.hint", {}, `The reply stops at ${stop.map((each) => JSON.stringify(each)).join(", ")}`),
  );
}

function shares({ tokens, size, replyRoom, estimated }) {
  const reply = Math.min(replyRoom, size - tokens);
  const parts = [["prompt", "Prompt", tokens], ["free", "Free", size - tokens - reply], ["reply", "Kept for the reply", reply]];
  return el(
    "div.shares",
    {},
    el("strong", {}, usage({ tokens, size, estimated })),
    el("div.share-bar", { "aria-hidden": "true" }, parts.map(([part, , count]) => el("span", { "data-part": part, style: `flex: ${count}` }))),
    el("div.share-key", {}, parts.map(([part, label, count]) => el("span", { "data-part": part }, `${label} ${count.toLocaleString("en")}`))),
  );
}

function usage({ tokens, size, estimated }) {
  return `${estimated ? "About " : ""}${tokens.toLocaleString("en")} of ${counted(size, "token")}`;
}

function brief(count) {
  return count < 1000 ? `${count}` : `${Number((count / 1000).toFixed(count < 100_000 ? 1 : 0))}k`;
}
