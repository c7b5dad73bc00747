// The composer's list of the functions on offer, and of those that run without asking.

import { openDialog } from "./dialog.js";
import { el, note, problem, refill } from "./dom.js";
import { call, current, watch } from "./live.js";
import { inSlot } from "./slots.js";

const ABOUT = "The model may call these in a chat. Each call waits for your approval, unless you have always allowed its function.";
const NONE = "No function is on offer. They come from extensions, such as mcp.";
const WRONG_MODE = "This chat's mode cannot call functions. Choose Instruct in Set-up.";

export function addFunctionsButton() {
  const attributes = { type: "button", id: "functions", title: "Functions", "aria-label": "Functions", hidden: true };
  const control = el("button.tool", { ...attributes, onclick: showFunctions }, "ƒ");
  inSlot("tools", control);
  watch("setup", ({ hasFunctions }) => (control.hidden = !hasFunctions));
}

function showFunctions() {
  const body = el("div.functions", {}, el("p.hint", {}, "Asking the extensions…"));
  const dialog = openDialog("Functions", body);

  async function draw(failure) {
    const { offered, absent, notes, problem: trouble } = await call("list_functions");
    refill(
      body,
      el("p.hint", {}, offered.length ? ABOUT : NONE),
      current("setup").values.mode !== "instruct" && note(WRONG_MODE),
      notes.map(note),
      problem(failure?.message ?? trouble),
      offered.length && el("ul", {}, offered.map(row)),
      absent.length && [el("h3", {}, "Allowed, but changed since or not on offer"), el("ul", {}, absent.map(row))],
    );
    if (!dialog.contains(document.activeElement)) dialog.querySelector("button").focus();
  }

  function row({ key, name, extension, description, allowed }) {
    const revoke = () => call("revoke_function", { key }).then(() => draw(), draw).catch(fail);
    const attributes = { type: "button", "aria-label": `Revoke ${name}`, onclick: revoke };
    return el(
      "li",
      {},
      el("div.choice-text", {}, el("span", {}, el("code", {}, name), el("span.hint", {}, extension)), description && el("p.hint", {}, description)),
      el("span.hint", {}, allowed ? "Always allowed" : "Asks first"),
      allowed && el("button.button.small", attributes, "Revoke"),
    );
  }

  const fail = (error) => refill(body, problem(error.message));
  draw().catch(fail);
}
