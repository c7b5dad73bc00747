// The hub's access token. It goes to the server and never comes back: the page knows only its origin.

import { button, el, fill, onEnter, problem, redraw } from "./dom.js";
import { call, current, watch } from "./live.js";

const ORIGINS = {
  saved: ["Saved", "A token is saved in Plimsoll."],
  HF_TOKEN: ["From HF_TOKEN", "The token in HF_TOKEN is in use. One saved here would come first."],
  "hf auth login": ["From hf auth login", "The token of hf auth login is in use. One saved here would come first."],
};

export function mount(root) {
  const field = root.querySelector("input");
  const save = root.querySelector(".line-entry button");
  const outcome = root.querySelector(".outcome");
  let account = null; // known only from the check when it was saved

  function show() {
    const origin = current("sources")?.token;
    const [brief, sentence] = ORIGINS[origin] ?? ["For gated models"];
    const owner = origin === "saved" && account;
    root.querySelector(".brief").textContent = owner ? `Saved for ${owner}` : brief;
    redraw(root.querySelector(".origin"), [origin, owner], () => [
      sentence && el("p.hint", { role: "status" }, owner ? `The token of ${owner} is saved.` : sentence),
      origin === "saved" && button("Forget", forget, ".small"),
    ]);
  }

  async function submit() {
    if (save.ariaDisabled) return;
    const token = field.value;
    field.value = "";
    save.ariaDisabled = "true";
    fill(outcome, el("p.hint", { role: "status" }, "Checking it with Hugging Face…"));
    try {
      account = await call("set_token", { token });
      fill(outcome);
    } catch (error) {
      fill(outcome, problem(error.message));
    }
    save.ariaDisabled = null;
    show();
  }

  function forget() {
    account = null;
    field.focus();
    call("forget_token").then(() => fill(outcome), (error) => fill(outcome, problem(error.message)));
  }

  onEnter(field, submit);
  save.onclick = submit;
  watch("sources", show);
}

/** The way from a gated model's refusal to this form. */
export function tokenButton() {
  const open = () => {
    const drawer = document.getElementById("token");
    drawer.open = true;
    drawer.querySelector("input").focus();
  };
  return button("Enter an access token", open, ".small.more");
}
