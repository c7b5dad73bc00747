// The dialog in which a character or a persona is chosen, imported, or opened for editing.

import { openDialog } from "./dialog.js";
import { button, el, fill, iconButton, note, problem, refill } from "./dom.js";
import { counted, fileButton, textBox } from "./fields.js";
import { call } from "./live.js";
import { editSpeaker } from "./speaker-editor.js";
import { fileInBase64, portrait } from "./speaker-parts.js";

const WORDS = {
  character: { title: "Characters", none: "No character", empty: "Write one, or import a PNG card or a YAML or JSON file. You can drop files here." },
  persona: { title: "Personas", none: "No persona", empty: "A persona gives you a name, a picture and a few lines that the model knows of you." },
};
const SEARCH_FROM = 7; // tiles

/** `choose` gets an id, or null for nobody. */
export function openLibrary(kind, chosen, choose) {
  const search = textBox("", 0, { type: "search", placeholder: "Search", "aria-label": `Search ${kind}s`, hidden: true });
  const [news, tiles, foot] = [el("div.field-list", { role: "status" }), el("div.tiles"), el("div.field-list")];
  let items = [];

  const complain = (error) => fill(news, problem(error.message));
  const pick = (id) => choose(id).then(() => dialog.close(), complain);

  async function refresh(focused) {
    const listing = await call("list_speakers", { kind });
    items = listing.items;
    search.hidden = items.length < SEARCH_FROM && !search.value;
    fill(foot, listing.problems.map(problem), el("p.hint", {}, `The files are in ${listing.folder}`));
    draw();
    if (focused) tiles.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  }

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const shown = items.filter((item) => [item.name, item.blurb, ...item.tags].join(" ").toLowerCase().includes(wanted));
    const empty = items.length ? `No ${kind} matches.` : WORDS[kind].empty;
    refill(tiles, shown.length ? shown.map(tile) : el("p.hint.empty", {}, empty));
  }

  function tile(item) {
    const text = el("span.choice-text", {}, el("span.choice-name", { dir: "auto" }, item.name), el("span.hint", { dir: "auto" }, item.blurb));
    const attributes = { type: "button", "data-key": item.id, "aria-current": item.id === chosen && "true", onclick: () => pick(item.id) };
    return el("div.tile", {}, el("button.tile-main", attributes, portrait(item), text), iconButton("edit", `Edit ${item.name}`, () => edit(item.id), `edit/${item.id}`));
  }

  function edit(id) {
    editSpeaker(kind, id).then(refresh).catch(complain);
  }

  async function importFiles(files) {
    const [added, refusals] = [[], []];
    for (const file of files) {
      try {
        added.push(await call("import_speaker", { kind, file_name: file.name, content: await fileInBase64(file) }));
      } catch (error) {
        refusals.push(problem(error.message));
      }
    }
    fill(news, added.length > 0 && note(`Imported ${counted(added.length, kind)}.`), refusals);
    search.value = "";
    await refresh(added.at(-1)).catch(complain);
  }

  const bar = el(
    "div.button-row",
    {},
    button(`New ${kind}`, () => edit(null)),
    fileButton("Import", { accept: ".png,.json,.yaml,.yml", multiple: true }, importFiles),
    chosen && button(WORDS[kind].none, () => pick(null), ".quiet"),
    search,
  );
  const dialog = openDialog(WORDS[kind].title, el("div.field-list", {}, bar, news, tiles, foot));
  dialog.classList.add("speaker-library");
  search.oninput = draw;
  dialog.ondragover = dialog.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation(); // or the chat would attach them
    if (event.type === "drop") importFiles([...event.dataTransfer.files]);
  };
  refresh().catch(complain);
}
