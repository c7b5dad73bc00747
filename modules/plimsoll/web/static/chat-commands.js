// What can be done to a chat as a whole, from the sidebar or from the bar over the conversation.

import { openDialog } from "./dialog.js";
import { button, download, el, fill, note, problem } from "./dom.js";
import { draftOf, keepDraft } from "./drafts.js";
import { act, address, call, current, publish } from "./live.js";
import { openChat } from "./open-chat.js";
import { foldSidebar } from "./panels.js";
import { toast } from "./toast.js";

const MOST_PROBLEMS = 20;
const LARGEST_IMPORT_BYTES = 200_000_000; // the server's limit, checked here to spare the upload
const report = (error) => publish("problem", error.message);

export function chooseChat(chat) {
  openChat(chat);
  foldSidebar();
  document.getElementById("message").focus();
}

export function startTemporaryChat() {
  call("create_chat", { temporary: true }).then(chooseChat, report);
}

export function chatMenu(chat) {
  const pin = () => act("pin_chat", { chat: chat.id, pinned: !chat.pinned });
  return [
    { label: "Rename", icon: "edit", run: () => rename(chat) },
    !chat.temporary && { label: chat.pinned ? "Unpin" : "Pin", icon: "pin", run: pin },
    { label: "Export as Markdown", icon: "download", run: () => exportChats(chat, true) },
    { label: "Export as JSON", icon: "download", run: () => exportChats(chat, false) },
    { label: "Delete", icon: "delete", danger: true, run: () => remove(chat).catch(report) },
  ];
}

function rename(chat) {
  const field = el("input.field", { type: "text", "aria-label": "Title", value: chat.title, dir: "auto" });
  const feedback = el("div.feedback");
  const onsubmit = (event) => {
    event.preventDefault();
    const saved = call("rename_chat", { chat: chat.id, title: field.value });
    saved.then(() => dialog.close(), (error) => fill(feedback, problem(error.message)));
  };
  const buttons = [button("Cancel", () => dialog.close()), el("button.button.primary", {}, "Rename")];
  const form = el("form.dialog-form", { onsubmit }, field, feedback, el("div.dialog-buttons", {}, buttons));
  const dialog = openDialog("Rename this chat", form);
  dialog.classList.add("narrow");
  field.focus();
  field.select();
}

async function remove({ id: chat, title }) {
  const [draft, wasOpen] = [draftOf(chat), current("openChat") === chat];
  await call("delete_chat", { chat });
  if (current("openChat") === chat) openChat(null);
  keepDraft(chat, "");
  toast(`Deleted “${title}”`, async () => {
    await act("restore_chat", { chat });
    keepDraft(chat, draft);
    if (wasOpen) openChat(chat);
  });
}

/** With no chat, all of them. */
export async function exportChats(chat, markdown) {
  const text = await act("export_chats", { chat: chat?.id ?? null, markdown });
  if (text === undefined) return;
  const name = (chat?.title ?? "Plimsoll chats").replace(/[^\p{L}\p{M}\p{N} _-]+/gu, " ").trim() || "Chat";
  download(`${[...name].slice(0, 60).join("")}.${markdown ? "md" : "json"}`, text);
}

export async function importChats(file) {
  if (file.size > LARGEST_IMPORT_BYTES) {
    return publish("problem", `${file.name} is over ${LARGEST_IMPORT_BYTES / 1e6} MB, and was not imported. Split its list of chats.`);
  }
  const sent = fetch(address("/chats/import"), { method: "POST", body: file }).then((answer) => answer.json());
  const failed = { error: "It did not reach Plimsoll. Check that it is running, then try again." };
  const { error, chats, alreadyHere, problems } = await sent.catch(() => failed);
  if (error) return publish("problem", `${file.name} was not imported. ${error}`);
  const words = [
    `Imported ${chats.length} chat${chats.length === 1 ? "" : "s"}.`,
    alreadyHere > 0 && `${alreadyHere} ${alreadyHere === 1 ? "was" : "were"} already here.`,
    problems.length > 0 && `${problems.length} could not be read.`,
  ];
  const outcome = words.filter(Boolean).join(" ");
  if (chats.length === 1) chooseChat(chats[0]);
  if (problems.length) openDialog("Import", note(outcome), problems.slice(0, MOST_PROBLEMS).map(problem));
  else toast(outcome);
}
