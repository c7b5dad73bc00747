// Getting documents and pictures into a message: the button, dropping, and pasting.

import { chip, counted } from "./attachment-chip.js";
import { blindnessNotice, requireSight, showPictures, unsentPicture } from "./attachment-pictures.js";
import { attach, attached, detach, readAgain, ticketsToSend } from "./attachment-tray.js";
import { button, el, iconButton, problem, redraw } from "./dom.js";
import { forecastLine } from "./forecast.js";
import { icon } from "./icons.js";
import { current, watch } from "./live.js";
import { showReading } from "./reading.js";
import { inSlot, onMessage, onSend } from "./slots.js";
import { openSource } from "./source-viewer.js";

const LONG_PASTE = 8000; // characters
const LONG_MESSAGE = 3000;
const messageBox = () => document.querySelector("#message textarea");

export function mount(root) {
  const picker = root.querySelector("input");
  const choose = iconButton("attach", "Attach files", () => picker.click());
  choose.id = "attach";
  picker.onchange = () => {
    attachFiles(picker.files);
    picker.value = "";
  };
  inSlot("tools", choose);

  const tray = el("div.tray", { role: "group", "aria-label": "Attachments" });
  inSlot("attachments", tray);
  inSlot("above", forecastLine());
  inSlot("above", blindnessNotice());
  const draw = () => drawTray(tray, attached());
  watch("attachments", draw);
  watch("openChat", draw);

  onSend(ticketsToSend(requireSight));
  onMessage((node, change) => (change.role === "assistant" ? showReading : showSent)(node, change));
  onMessage(showPictures);
  acceptDrops(document.getElementById("chat-tab"));
  document.addEventListener("paste", (event) => event.target === messageBox() && acceptPaste(event));
}

function attachFiles(files) {
  for (const file of files) attach({ name: file.name, file });
  messageBox().focus();
}

function acceptPaste(event) {
  const { files } = event.clipboardData;
  const text = event.clipboardData.getData("text/plain");
  // A word processor offers a picture of the text beside it, and a file manager the file's name.
  // A browser's Copy Image may offer its address.
  if (files.length && (!text || text.includes(files[0].name) || /^https?:\S+$/.test(text))) attachFiles(files);
  else if (text.length > LONG_PASTE) attach({ name: "Pasted text", text });
  else return;
  event.preventDefault();
}

function acceptDrops(tab) {
  const veil = el("div.drop-veil", { hidden: true }, icon("attach"), el("strong", {}, "Drop to attach"));
  veil.append(el("span.hint", {}, "Pictures, text, code, CSV, HTML, PDF or DOCX"));
  tab.append(veil);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files") && !event.defaultPrevented;
  tab.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    veil.hidden = false;
  });
  tab.addEventListener("dragleave", (event) => (veil.hidden ||= !tab.contains(event.relatedTarget)));
  tab.addEventListener("drop", (event) => {
    veil.hidden = true;
    if (!hasFiles(event)) return;
    event.preventDefault();
    attachFiles(event.dataTransfer.files);
  });
}

function drawTray(tray, items) {
  const state = items.map(({ id, ticket, error }) => [id, ticket, error]);
  redraw(tray, state, () => items.length && [el("div.chips", {}, items.map(pendingChip)), ...items.map(remarks)]);
}

function pendingChip(item) {
  const remove = () => {
    detach(item);
    messageBox().focus();
  };
  if (item.isPicture && item.ticket) return unsentPicture(item, remove);
  const node = chip(item, item.ticket && (() => openSource(null, { key: item.ticket, name: item.name })));
  if (item.text) node.append(iconButton("edit", "Put it in the message", () => unfold(item), `unfold ${item.id}`));
  node.append(iconButton("close", `Remove ${item.name}`, remove, `remove ${item.id}`));
  return node;
}

function unfold(item) {
  const box = messageBox();
  box.setRangeText(item.text, box.selectionStart, box.selectionEnd, "end");
  detach(item);
  box.focus();
  box.dispatchEvent(new Event("input"));
}

function remarks(item) {
  if (item.error) return problem(item.error);
  const mayChoose = item.encodings && item.file;
  if (!item.notices?.length && !mayChoose) return null;
  const said = el("span", {}, [`${item.name}:`, ...item.notices].join(" "));
  return el("p.notice.remark", { role: "status" }, said, mayChoose && encodingChoice(item));
}

function encodingChoice(item) {
  const options = [["", "Choose another…"], ...item.encodings].map(([value, label]) =>
    el("option", { value, selected: value === item.encoding }, label),
  );
  const onchange = ({ target }) => readAgain(item, target.value);
  return el("select", { "aria-label": `Encoding of ${item.name}`, "data-key": item.id, onchange }, options);
}

/** A pasted book would otherwise put its answer hundreds of screens away. */
function foldIfLong(node, text) {
  if (node.unfolder || !(text?.length > LONG_MESSAGE)) return;
  const toggle = () => {
    const folded = node.classList.toggle("folded");
    node.unfolder.textContent = folded ? `Show all ${counted(text.length, "character")}` : "Show less";
    node.unfolder.setAttribute("aria-expanded", !folded);
  };
  node.unfolder = node.parts.after.appendChild(button("", toggle, ".quiet.small.unfolder"));
  toggle();
}

function showSent(node, { extras, text }) {
  foldIfLong(node, text);
  const sent = Array.isArray(extras?.attachments) ? extras.attachments.filter((each) => each?.key) : [];
  if (!sent.length) return;
  node.attachments ??= node.parts.before.appendChild(el("div.sent-attachments"));
  redraw(node.attachments, sent, () => [
    el("div.chips", {}, sent.map((each) => chip(each, () => openSource(current("openChat"), each)))),
    ...sent.map((each) => each.notices?.length && el("p.hint", {}, [`${each.name}:`].concat(each.notices).join(" "))),
  ]);
}
