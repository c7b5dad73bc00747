// What the Chat tab says beside the messages: a greeting, a load in progress, or the offer of a model.

import { button, details, el, note, openTab, problem, progress, redraw, showStage } from "./dom.js";
import { dormant, failedLoad, serving } from "./engine.js";
import { icon } from "./icons.js";
import { act, call, current, publish, watch } from "./live.js";
import { begin } from "./message-commands.js";

const MOST_LOCAL_MODELS = 4;
const UNWRITTEN = "It is never written to disk, and ends when Plimsoll does. Export it to keep it.";

export function mount(root) {
  const [greeting, loading, offer, news] = root.querySelector("#welcome").children;

  function draw() {
    const [engine, conversation] = [current("engine"), current("conversation")];
    if (!engine || !conversation) return;
    const backend = serving(engine);
    const name = backend?.name ?? dormant(engine);
    const loaders = current("loaders") ?? [];
    const library = current("library");

    // A reply that waits for the model shows the progress itself.
    const showLoad = backend?.state === "loading" && !conversation.running;
    redraw(loading, showLoad && name, () => showLoad && drawLoad(name));
    showStage(loading, backend?.stage);

    const { temporary } = conversation;
    const greet = conversation.empty && name && !showLoad;
    const second = current("answering")?.[1];
    redraw(greeting, greet && [name, backend?.notices, temporary, second], () => greet && drawGreeting(name, backend, temporary, second));

    const failure = failedLoad(engine);
    const untold = failure && failure.error !== conversation.error && (!name || conversation.empty);
    const error = untold && (failure.refusal?.summary ?? `${failure.name} could not be loaded. ${failure.error}`);
    const waysOut = error && failure.refusal && button("See what would fit", () => openTab("model"));
    const showOffer = !name && library;
    const brief = !conversation.empty && !conversation.unanswered;
    const drawAnOffer = brief ? drawBriefOffer : drawOffer;
    redraw(offer, [showOffer, error, brief, Boolean(failure)], () => [problem(error), waysOut, ...(showOffer ? drawAnOffer(library, failure) : [])]);
    redraw(news, showOffer && loaders, () => showOffer && drawNews(loaders));
  }

  for (const topic of ["engine", "conversation", "library", "loaders", "answering"]) watch(topic, draw);
}

function drawGreeting(name, backend, temporary, second) {
  const here = second?.host ? `on this computer, and ${second.name} on a remote server.` : "on this computer, and nothing you write leaves it.";
  const place = backend?.leaving ? "on a remote server." : here;
  const unwritten = backend?.leaving || second?.host ? `${UNWRITTEN} The remote server may keep its own copy.` : UNWRITTEN;
  return [
    icon(temporary ? "temporary" : "mark"),
    el("h2", {}, temporary ? "Temporary chat" : "What shall we talk about?"),
    el("p.hint", {}, temporary ? unwritten : `${name} answers ${place}`),
    backend?.notices.map(note),
  ];
}

function drawLoad(name) {
  return el(
    "div.card",
    {},
    el("div.card-head", {}, el("h2", {}, name), button("Cancel", () => act("cancel_load"))),
    progress(null),
    el("p.hint", {}, "You can send a message now. It will be answered as soon as the model is ready."),
  );
}

const canChat = (model) => !model.problem && !model.encoderDecoder;

/** Under a chat that is being read, the whole offer would push it out of sight. */
function drawBriefOffer({ starters, models }) {
  return [
    el("h3", {}, "Choose a model to go on"),
    [...models.filter(canChat).map(localChoice), ...starters.map(starterChoice)].slice(0, 1),
    button("More models and options", () => openTab("model"), ".quiet"),
  ];
}

function drawOffer({ starters, models }, failure) {
  const loadable = models.filter(canChat);
  return [
    el("h2", {}, failure ? "Choose another model" : "Choose a model to begin"),
    el("p.hint", {}, "It runs on this computer, and nothing you write leaves it."),
    loadable.length > 0 && el("h3", {}, "Already on this computer"),
    loadable.slice(0, MOST_LOCAL_MODELS).map(localChoice),
    starters.length > 0 && el("h3", {}, "Download in one click"),
    starters.map(starterChoice),
    button("More models and options", () => openTab("model"), ".quiet"),
  ];
}

function drawNews(loaders) {
  const installing = loaders.some(({ state }) => state === "pending");
  return [installing && el("h3", {}, "Still setting up, which happens once. You can choose meanwhile."), loaders.map(loaderNews)];
}

/** A missing loader is news here only if the starters need it. The Model tab lists them all. */
function loaderNews({ name, state, reason, notice, runsStarters }) {
  const text = reason.includes(name) ? reason : `${name}: ${reason}`;
  if (state === "pending") return el("p.notice.pending", {}, text);
  return runsStarters && (state === "missing" ? problem(text) : note(notice));
}

/** A message that went unanswered, since the last choice failed, goes to this one. */
async function load(action, values) {
  const { chat, unanswered } = current("conversation");
  try {
    await call(action, values);
    if (unanswered) await call("regenerate", { chat, message: null, begin: begin() });
  } catch (error) {
    publish("problem", error.message);
  }
}

function localChoice({ key, name, details: facts }) {
  const attributes = { "data-key": key, onclick: () => load("load_model", { name: key }) };
  return choice(attributes, name, details(facts), "Load");
}

function starterChoice({ id, title, blurb, size }, index) {
  const attributes = { "data-key": id, "data-starter": id, onclick: () => load("load_starter", { starter: id }) };
  const name = [title, index === 0 && el("span.badge", {}, "Recommended")];
  return choice(attributes, name, el("span.details", {}, blurb), `Get ${size}`);
}

function choice(attributes, name, description, verb) {
  const text = el("span.choice-text", {}, el("span.choice-name", {}, name), description);
  return el("button.choice", { type: "button", ...attributes }, text, el("span.choice-verb", {}, verb));
}
