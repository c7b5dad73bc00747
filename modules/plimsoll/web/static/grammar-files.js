// The menu under the Grammar box, which fills it from a file of the data folder.

import { el, fill, problem, redraw } from "./dom.js";
import { call, watch } from "./live.js";

export function mount(root) {
  const [menu, hint, outcome] = ["select", ".hint", ".outcome"].map((each) => root.querySelector(each));

  async function list() {
    const listed = await call("list_grammars").catch(() => null); // the header says when the server is gone
    if (!listed) return;
    const { names, folder } = listed;
    const choices = () => names.map((name) => el("option", { value: name }, name));
    redraw(menu, names, () => [el("option", { value: "" }, "Fill from a file…"), choices()]);
    menu.hidden = !names.length;
    hint.hidden = !menu.hidden;
    fill(hint, `Files that you put in ${folder} are offered here.`);
  }

  menu.onchange = async () => {
    try {
      const box = document.querySelector("#option-grammar textarea");
      box.value = await call("read_grammar", { name: menu.value });
      box.dispatchEvent(new Event("input", { bubbles: true })); // Gradio then saves it, as if it were typed
      fill(outcome);
    } catch (error) {
      fill(outcome, problem(error.message));
    }
    menu.value = "";
  };
  // A file may have been dropped in meanwhile.
  window.addEventListener("focus", list);
  watch("parameters", list); // which also moves after an import
  new IntersectionObserver((seen) => seen.at(-1).isIntersecting && list()).observe(root);
}
