// Each chat's unsent text. A temporary chat's stays in this page's memory, since storage is on the disk.
// So does one that the storage has no room for.

import { keep, recall } from "./keep.js";
import { publish } from "./live.js";

const unwritten = new Map();
const isTemporary = (chat) => chat?.startsWith("temporary-");
const keyOf = (chat, kind) => `${kind}.${chat ?? "new"}`;

export function draftOf(chat, kind = "draft") {
  return unwritten.get(keyOf(chat, kind)) ?? recall(keyOf(chat, kind)) ?? "";
}

export function keepDraft(chat, text, kind = "draft") {
  const key = keyOf(chat, kind);
  if (!isTemporary(chat) && keep(key, text || null)) unwritten.delete(key);
  else unwritten.set(key, text);
}

/** A chat that has come into being takes over what was typed for it. */
export function moveDrafts(from, to) {
  for (const kind of ["draft", "begin"]) {
    const text = draftOf(from, kind);
    keepDraft(from, "", kind);
    keepDraft(to, text, kind);
  }
  publish("draftsMoved", { from, to });
}

/** What was typed in a chat that is gone joins the new chat's draft. */
export function rescueDraft(chat, typed) {
  const [kept, orphan] = [draftOf(null), typed || draftOf(chat)];
  if (orphan && !isTemporary(chat) && !kept.endsWith(orphan)) keepDraft(null, kept ? `${kept}\n\n${orphan}` : orphan);
  keepDraft(chat, "");
}
