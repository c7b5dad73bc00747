// What Plimsoll has put on the disk, and deleting it.

import { button, el, fill, iconButton, problem, redraw } from "./dom.js";
import { act, call, current, publish, watch } from "./live.js";

const FIGURES = { downloaded: "Downloaded", converted: "Converted", unfinished: "Unfinished", free: "Free" };
const UNFINISHED = "unfinished downloads";

export function mount(root) {
  const list = root.querySelector("ul");
  const outcome = root.querySelector(".outcome");
  let doubted = null; // the key of the row that awaits confirmation

  function show() {
    const { disk, deletable } = current("sources");
    const items = deletable.map((model) => ({ ...model, key: `model ${model.name}`, isModel: true }));
    if (disk.unfinished) items.push({ key: UNFINISHED, name: UNFINISHED, size: disk.unfinished });
    root.querySelector(".brief").textContent = `${disk.used} of models · ${disk.free} free`;
    const figure = ([key, label]) => disk[key] && el("div", {}, el("dt", {}, label), el("dd", {}, disk[key]));
    fill(root.querySelector("dl"), Object.entries(FIGURES).map(figure));
    redraw(list, [items, doubted], () => items.map((item) => (item.key === doubted ? question(item) : row(item))));
  }

  function doubt(key) {
    doubted = key;
    fill(outcome);
    show();
  }

  function row({ key, name, size, isModel }) {
    const label = el("span.choice-text", {}, isModel ? name : "Unfinished downloads");
    return el("li", {}, label, el("span.size", {}, size), iconButton("delete", `Delete ${name}`, () => doubt(key), key));
  }

  function question(item) {
    const keep = button("Keep", () => doubt(null), ".small");
    keep.dataset.key = item.key; // so a second Enter deletes nothing
    const sentence = `Delete ${item.name} (${item.size.replace(" ", "\u00a0")}) from the disk?`;
    const text = el("span.choice-text", { role: "alert" }, sentence);
    const onkeydown = (event) => {
      if (event.key === "Escape") doubt(null);
    };
    return el("li.doubted", { onkeydown }, text, button("Delete", () => remove(item), ".small.danger"), keep);
  }

  async function remove({ name, isModel }) {
    root.querySelector("summary").focus({ preventScroll: true });
    doubt(null);
    try {
      const freed = await (isModel ? call("delete_model", { name }) : call("delete_unfinished"));
      if (isModel) publish("deleted", name);
      const kept = !isModel && current("tasks").some(({ kind, state }) => kind === "download" && state === "running");
      const text = `Deleted ${name}, which freed ${freed}.${kept ? " One that is under way is left alone." : ""}`;
      fill(outcome, el("p.notice", { role: "status" }, text));
    } catch (error) {
      fill(outcome, problem(error.message));
    }
  }

  root.querySelector("details").ontoggle = ({ target }) => target.open && act("rescan"); // a download grows unseen
  watch("sources", show);
}
