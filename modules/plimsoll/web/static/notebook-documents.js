// The menu of documents, with New, Rename and Delete.

import { el, iconButton, redraw } from "./dom.js";
import { call, current, watch } from "./live.js";
import { askName, confirmDeletion } from "./questions.js";

/** Returns what draws it. */
export function mountDocuments(root, open, box) {
  const menu = el("select", { id: "notebook-document", "aria-label": "Document", "data-key": "menu" });
  const title = () => menu.selectedOptions[0]?.text ?? "";
  let question = null; // shown in place of the menu

  function ask(node) {
    question = node;
    draw();
    (node?.start ?? (() => menu.focus()))();
  }

  async function create() {
    await open.open(() => call("create_notebook"));
    box.focus();
  }

  async function rename(name) {
    await open.run("rename_notebook", { name });
    if (!open.refusal) ask(null);
  }

  async function remove() {
    await open.run("delete_notebook");
    ask(null);
  }

  function draw() {
    const documents = current("notebooks") ?? [];
    redraw(menu, documents, () => documents.map(({ id, title }) => el("option", { value: id }, title)));
    if (question && question.document !== open.id) question = null;
    menu.value = open.id;
    const about = (node) => ask(Object.assign(node, { document: open.id }));
    const cancel = () => ask(null);
    redraw(root, question?.key ?? "", () => question ?? [
      menu,
      iconButton("add", "New document", create),
      iconButton("edit", "Rename the document", () => about(askName("Name", title(), "Rename", rename, cancel))),
      iconButton("delete", "Delete the document", () => about(confirmDeletion(title(), remove, cancel))),
    ]);
  }

  menu.onchange = () => open.open(Number(menu.value));
  watch("notebooks", draw);
  return draw;
}
