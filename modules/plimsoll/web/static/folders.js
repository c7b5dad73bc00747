// The folders in which Plimsoll looks for models.

import { el, fill, iconButton, onEnter, problem, refill } from "./dom.js";
import { act, call, watch } from "./live.js";

export function mount(root) {
  const field = root.querySelector("input");
  const outcome = root.querySelector(".outcome");
  let isFirst = true;

  async function add() {
    try {
      await call("add_folder", { path: field.value });
      field.value = "";
      fill(outcome);
    } catch (error) {
      fill(outcome, problem(error.message));
    }
  }

  onEnter(field, add);
  root.querySelector("#add-folder button").onclick = add;
  watch("library", ({ folders, models }) => {
    // Someone with no models in the list may well have some elsewhere.
    if (isFirst && !models.length) root.querySelector("details").open = true;
    isFirst = false;
    const added = folders.filter((folder) => folder.removable).length;
    root.querySelector(".brief").textContent = added ? `${added} added` : "Add your own";
    refill(root.querySelector("#folders"), folders.map(row));
  });
}

function row({ path, removable }) {
  const remove = () => act("remove_folder", { path });
  return el("li", {}, el("code", {}, path), removable && iconButton("close", `Stop looking in ${path}`, remove));
}
