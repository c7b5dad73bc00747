// What is attached to each chat's unsent message. The server holds the text or the picture, under a ticket.
// An item has a `file` or a pasted `text`, and once it is read a `ticket` (and perhaps `isPicture`) or an `error`.

import { draftOf, keepDraft } from "./drafts.js";
import { address, call, current, publish, watch } from "./live.js";

const LARGEST_FILE_BYTES = 300_000_000; // the server's limit, checked here to spare the upload
const LONGEST_KEPT_PASTE = 1_000_000; // browsers store about five million characters in all

const trays = new Map();
const uploads = new Map();

export function attached(chat = current("openChat")) {
  if (!trays.has(chat)) {
    trays.set(chat, JSON.parse(draftOf(chat, "attachments") || "[]"));
    trays.get(chat).forEach(check);
  }
  return trays.get(chat);
}

export function attach(source) {
  const item = { id: Math.random().toString(36).slice(2), ...source };
  attached().push(item);
  readAgain(item);
}

export function detach(item) {
  release(item);
  forget([item]);
}

export function readAgain(item, encoding = item.encoding) {
  release(item);
  Object.assign(item, { encoding, ticket: null, error: null });
  const stopper = new AbortController();
  const done = upload(item, stopper.signal).then((outcome) => {
    if (stopper.signal.aborted) return;
    Object.assign(item, outcome);
    uploads.delete(item);
    changed();
  });
  uploads.set(item, { stopper, done });
  changed();
}

/** For `onSend`. A message waits for its files, and does not go without one that failed, or if `approve` throws. */
export function ticketsToSend(approve) {
  let sending = [];
  return {
    async extras() {
      const chat = current("openChat");
      await Promise.all(attached(chat).map(check));
      await Promise.all(attached(chat).map((item) => uploads.get(item)?.done));
      sending = [...attached(chat)];
      const failed = sending.find((item) => !item.ticket);
      if (failed) throw new Error(`${failed.name} could not be read. Remove it to send the message without it.`);
      await approve();
      return sending.length ? { attachments: sending.map((item) => item.ticket) } : null;
    },
    sent: () => forget(sending),
  };
}

async function upload({ name, file, text, encoding }, signal) {
  if (file?.size > LARGEST_FILE_BYTES) {
    return { error: `${name} is larger than ${LARGEST_FILE_BYTES / 1e6} MB, the limit for an attachment. Split it.` };
  }
  const query = new URLSearchParams({ name, ...(encoding && { encoding }), ...(text && { pasted: "" }) });
  try {
    const response = await fetch(`${address("/documents")}?${query}`, { method: "POST", body: file ?? text, signal });
    return await response.json();
  } catch {
    return { error: `${name} could not be sent. Check that it is a file and that Plimsoll is running, then try again.` };
  }
}

/** The server forgets unsent attachments when it restarts. */
async function check(item) {
  if (item.error || uploads.has(item)) return;
  const { ticket } = item;
  const held = await (ticket && call("holds_attachment", { ticket }).catch(() => true));
  if (held || item.ticket !== ticket || uploads.has(item)) return;
  if (item.file || item.text) return readAgain(item);
  Object.assign(item, { ticket: null, error: `Plimsoll no longer holds ${item.name}. Attach it again.` });
  changed();
}

function release(item) {
  uploads.get(item)?.stopper.abort();
  uploads.delete(item);
  if (item.ticket) call("detach", { ticket: item.ticket }).catch(() => {});
}

function forget(gone) {
  for (const [chat, items] of trays) trays.set(chat, items.filter((item) => !gone.includes(item)));
  changed();
}

function changed() {
  const storable = ({ file, encodings, text, ...rest }) => ({ ...rest, text: text?.length <= LONGEST_KEPT_PASTE ? text : null });
  for (const [chat, items] of trays) keepDraft(chat, items.length ? JSON.stringify(items.map(storable)) : "", "attachments");
  publish("attachments", attached());
}

watch("draftsMoved", ({ from, to }) => {
  trays.set(to, [...attached(to), ...attached(from)]);
  trays.set(from, []);
  changed();
});
watch("connected", (connected) => connected && [...trays.values()].flat().forEach(check));
