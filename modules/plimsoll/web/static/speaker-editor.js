// The editor of a character or a persona. Nothing changes on disk until Save.

import { openDialog } from "./dialog.js";
import { button, el, fill, iconButton, problem } from "./dom.js";
import { checkbox, field, fileButton, fold, guardChanges, textBox } from "./fields.js";
import { call } from "./live.js";
import { fileInBase64, portrait } from "./speaker-parts.js";

// Key, label, rows (0 for one line), hint.
const PERSONA = [["user_bio", "About you", 5, "What a character knows of you."]];
const CHARACTER = [
  ["context", "Description", 5, "{{char}} and {{user}} stand for the two names, in any field."],
  ["greeting", "Greeting", 3, "The first message of a new chat."],
];
const DETAILS = [
  ["personality", "Personality", 2],
  ["scenario", "Scenario", 2],
  ["example_dialogue", "Example dialogue", 4],
  ["system_prompt", "System prompt", 2, "Follows the chat's own, unless {{original}} marks its place."],
  ["post_history_instructions", "Reminder", 2, "Goes after your newest message."],
  ["nickname", "Nickname", 0, "Takes the name's place in prompts."],
  ["your_name", "Your name", 0, "For chats without a persona."],
  ["tags", "Tags", 0, "With commas between them."],
  ["creator", "Creator", 0],
  ["creator_notes", "Creator's notes", 2, "Never sent to the model."],
];

/** `name` is null for a new one. Resolves when it closes, with the id if it was saved. */
export async function editSpeaker(kind, name) {
  const { fields, picture } = name ? await call("read_speaker", { kind, name }) : { fields: {}, picture: null };
  const boxes = { name: textBox(fields.name, 0, { autofocus: true, maxlength: 120 }) };
  const controls = (list) => list.map(([key, label, rows, hint]) => field(label, (boxes[key] = textBox([fields[key]].flat().join(", "), rows)), hint));
  const feedback = el("div.feedback");
  const complain = (error) => fill(feedback, problem(error.message));
  const pictures = pictureChooser(fields.name, picture, complain);
  const extras = kind === "character" ? characterLists(fields) : null;
  const entered = () => ({ ...Object.fromEntries(Object.entries(boxes).map(([key, box]) => [key, box.value])), ...extras?.values() });
  const form = el(
    "div.field-list",
    {},
    el("div.identity", {}, pictures.preview, el("div.field-list", {}, field("Name", boxes.name), pictures.buttons)),
    extras ? [...controls(CHARACTER), ...extras.nodes, fold("More", false, ...controls(DETAILS))] : controls(PERSONA),
  );
  const snapshot = () => JSON.stringify([entered(), pictures.chosen()]);
  const untouched = snapshot();
  let result = null;

  async function save({ target }) {
    target.disabled = true;
    try {
      result = await call("save_speaker", { kind, name, fields: entered(), picture: pictures.chosen() });
      dialog.close();
    } catch (error) {
      complain(error);
      target.disabled = false;
      target.focus();
    }
  }

  function ask(question, verb, action) {
    const keep = button("Keep editing", () => (fill(feedback), boxes.name.focus()), ".small");
    fill(feedback, el("div.question", { role: "alert" }, el("span", {}, question), keep, button(verb, action, ".small.danger")));
    keep.focus();
  }

  const remove = () => call("delete_speaker", { kind, name }).then(() => dialog.close(), complain);
  const foot = el(
    "div.dialog-foot",
    {},
    feedback,
    name && button("Delete", () => ask(`Delete ${fields.name}'s files? Chats keep their messages.`, "Delete for good", remove), ".quiet.danger"),
    button("Cancel", () => dialog.close()),
    button("Save", save, ".primary"),
  );
  const dialog = openDialog(name ? `Edit ${fields.name}` : `New ${kind}`, form, foot);
  dialog.classList.add("speaker-editor");
  const warn = () => ask("Your changes are not saved.", "Discard them", () => dialog.close());
  guardChanges(dialog, () => snapshot() !== untouched, warn);
  boxes.name.focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(result)));
}

/** What is `chosen` is null for no change, "" for no picture, or a file in base 64. */
function pictureChooser(name, route, complain) {
  const preview = el("div", {}, portrait({ name, picture: route }, ".large"));
  let chosen = null;
  const clear = button("Remove", () => show("", portrait({ name }, ".large")), ".small.quiet");
  const choose = fileButton("Choose a picture", { accept: "image/png,image/jpeg,image/webp,image/gif" }, take, ".small");

  function show(content, node) {
    chosen = content;
    fill(preview, node);
    clear.hidden = !content;
    choose[0].focus();
  }

  function take([file]) {
    fileInBase64(file).then((content) => show(content, el("img.avatar.large", { alt: "", src: `data:${file.type};base64,${content}` })), complain);
  }

  clear.hidden = !route;
  return { preview, buttons: el("div.button-row", {}, choose, clear), chosen: () => chosen };
}

function characterLists({ alternate_greetings: greetings = [], character_book: book }) {
  const others = growingList("greeting", greetings, "", (text) => {
    const box = textBox(text, 2, { "aria-label": "Other greeting" });
    return [box, () => box.value];
  });
  const lore = growingList("entry", book?.entries ?? [], { keys: [], enabled: true }, loreEntry);
  const titled = (title, list) => (list.length ? `${title} (${list.length})` : title);
  const explain = (text) => el("p.hint", {}, text);
  return {
    nodes: [
      fold(titled("Other greetings", greetings), false, explain("Versions of the first message, to switch between."), others.node),
      fold(titled("Lorebook", book?.entries ?? []), false, explain("The model is told an entry while the newest messages mention one of its keys."), lore.node),
    ],
    values: () => ({ alternate_greetings: others.values(), character_book: { ...book, entries: lore.values() } }),
  };
}

function loreEntry(entry) {
  const [keys, content] = [textBox(entry.keys.join(", "), 0), textBox(entry.content, 3)];
  const [enabled, constant] = [checkbox("In use", entry.enabled), checkbox("Always, mentioned or not", entry.constant)];
  const also = entry.secondary_keys?.length ? `Together with one of: ${entry.secondary_keys.join(", ")}` : null;
  const node = el("div.field-list", {}, field("Keys", keys, also), field("Text", content), el("div.button-row", {}, enabled, constant));
  // A key may have a comma in it, so those that were not edited stay a list.
  const keysNow = () => (keys.value === entry.keys.join(", ") ? entry.keys : keys.value);
  return [node, () => ({ ...entry, keys: keysNow(), content: content.value, enabled: enabled.input.checked, constant: constant.input.checked })];
}

/** `draw` gives an item's node, and a function that reads it. */
function growingList(noun, items, blank, draw) {
  const rows = el("div.field-list");
  const add = button(`Add ${noun === "entry" ? "an" : "a"} ${noun}`, () => append(blank).querySelector("input, textarea").focus(), ".small");

  function append(item) {
    const [node, read] = draw(item);
    const row = el("div.list-row", {}, node, iconButton("delete", `Remove this ${noun}`, () => (row.remove(), add.focus())));
    return rows.appendChild(Object.assign(row, { read }));
  }

  items.forEach(append);
  return { node: el("div.field-list", {}, rows, el("div", {}, add)), values: () => [...rows.children].map((row) => row.read()) };
}
