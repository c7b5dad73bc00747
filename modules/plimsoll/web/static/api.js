// The API tab: where clients connect, and what they have asked lately.

import { copy, details, el, fill, iconButton, note, redraw } from "./dom.js";
import { watch } from "./live.js";

const STATUSES = { 499: "Left" };

export function mount(root) {
  const requestsCard = root.querySelector("#api-requests");
  watch("traffic", ({ address, command, needsKey, requests }) => {
    redraw(root.querySelector("#api-address"), [address, needsKey], () => (address ? on(address, needsKey) : off(command)));
    requestsCard.hidden = !address;
    requestsCard.querySelector(".hint").hidden = requests.length > 0;
    fill(requestsCard.querySelector("ul"), requests.map(row));
  });
}

function heading(state, word) {
  return el("div.card-head", { "data-state": state }, el("h2", {}, "API"), el("span.eyebrow", {}, el("span.dot"), word));
}

function off(command) {
  return [
    heading("off", "Off"),
    el("p.hint", {}, "Editors, agents and scripts can use your models through OpenAI's and Anthropic's protocols."),
    copyable("Start Plimsoll with", command),
  ];
}

function on(address, needsKey) {
  const base = reachable(address);
  const key = needsKey ? ` -H "Authorization: Bearer $KEY"` : "";
  const body = `'{"messages": [{"role": "user", "content": "Hello"}]}'`;
  return [
    heading("ready", needsKey ? "On, with a key" : "On"),
    copyable("For OpenAI clients", `${base}/v1`),
    copyable("For Anthropic clients", base),
    copyable("Try it", `curl ${base}/v1/chat/completions${key} -d ${body}`),
    el("a", { href: `${base}/docs`, target: "_blank", rel: "noopener" }, "Every route and field"),
  ];
}

/** A page that is open on another computer has reached this one by a name that works from there. */
function reachable(address) {
  const url = new URL(address);
  if (url.hostname === "127.0.0.1") url.hostname = location.hostname;
  return url.href.replace(/\/$/, "");
}

function copyable(label, text) {
  const control = iconButton("copy", `Copy: ${label}`, () => copy(text, control));
  return el("div.copyable", {}, el("span.hint", {}, label), el("code", {}, text), control);
}

function row(request) {
  const { status, promptTokens, cachedTokens, replyTokens, speed } = request;
  const state = status === null ? "pending" : status < 400 ? "ready" : status === 499 ? "left" : "failed";
  const word = status === null ? "Running" : (STATUSES[status] ?? String(status));
  const figures = [
    new Date(request.at * 1000).toLocaleTimeString(),
    request.client !== "127.0.0.1" && request.client,
    request.model,
    promptTokens && `${promptTokens.toLocaleString()} in${cachedTokens ? ` (${cachedTokens.toLocaleString()} reused)` : ""}`,
    replyTokens && `${replyTokens.toLocaleString()} out`,
    speed && `${speed.toFixed(1)} tokens/s`,
    status !== null && `${request.seconds.toFixed(1)} s`,
  ];
  return el(
    "li",
    { "data-state": state },
    el("div.card-head", {}, el("code", {}, request.route), el("span.eyebrow", {}, el("span.dot"), word)),
    details(figures),
    state === "failed" && request.problem && el("p.fault", {}, request.problem),
    request.notices.map(note),
  );
}
