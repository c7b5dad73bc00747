// The remote server: connecting to it, and choosing one of its models.

import { button, el, fill, note, onEnter, problem, redraw } from "./dom.js";
import { act, call, current, watch } from "./live.js";

export function mount(root) {
  const [url, key, connect, server, model, context, use, disconnect] =
    ["url", "key", "connect", "server", "model", "context", "use", "disconnect"].map((name) =>
      root.querySelector(`#remote-${name}`),
    );
  const outcome = root.querySelector(".outcome");
  let before = {};

  async function ask(action, values) {
    try {
      await call(action, values);
      fill(outcome);
      return true;
    } catch (error) {
      fill(outcome, problem(error.message));
      return false;
    }
  }

  async function submit() {
    if (connect.ariaDisabled) return;
    connect.ariaDisabled = "true";
    const stop = button("Cancel", () => act("stop_connecting"), ".small");
    fill(outcome, el("div.card-head", {}, el("p.hint", { role: "status" }, "Asking for its models…"), stop));
    if (await ask("connect_remote", { url: url.value, key: key.value })) key.value = "";
    connect.ariaDisabled = null;
  }

  function showForm() {
    const remote = current("remote");
    const isConnected = remote?.host && url.value.trim() === remote.url;
    connect.textContent = isConnected ? "Refresh" : "Connect";
    key.placeholder = isConnected && remote.hasKey ? "In use, and never saved" : "If it needs one; never saved";
  }

  function showModels({ models, chosen, context: length }) {
    const selected = chosen && chosen !== before.chosen ? chosen : model.value;
    redraw(model, models, () => models.map((name) => el("option", { value: name }, name)));
    if (models.includes(selected)) model.value = selected;
    if (length !== before.context) context.value = length ?? "";
  }

  watch("remote", (remote) => {
    const { host, kind, unhonoured, unhonouredNow } = remote;
    if (remote.url !== before.url) url.value = remote.url;
    if (host && !before.host) root.querySelector("details").open = true;
    root.querySelector(".brief").textContent = host ?? "Use a model on another computer";
    server.hidden = !host;
    if (host) {
      server.querySelector(".words").textContent = `Connected to ${kind}`;
      showModels(remote);
      redraw(server.querySelector(".limits"), [unhonoured, unhonouredNow], () => limits(unhonoured, unhonouredNow));
    }
    showForm();
    before = remote;
  });

  const choose = () => ask("use_remote", { model: model.value, context: context.value });
  for (const field of [url, key]) onEnter(field, submit);
  onEnter(context, choose);
  url.oninput = showForm;
  connect.onclick = submit;
  use.onclick = choose;
  disconnect.onclick = () => ask("disconnect_remote").then(() => connect.focus());
}

function limits(all, set) {
  return [
    set.length > 0 && note(`Of the parameters that you have set, this server cannot honour: ${set.join(", ")}.`),
    all.length > 0 &&
      el("details", {}, el("summary", {}, `${all.length} parameters have no effect there`), el("p", {}, `${all.join(", ")}.`)),
  ];
}
