// Pictures in the composer and on a message: small, and large on a click.

import { hasPictures } from "./chat-models.js";
import { openDialog } from "./dialog.js";
import { el, iconButton, note, redraw } from "./dom.js";
import { address, call, current, watch } from "./live.js";

const NOT_SENT = "The message was not sent. Load a model that can see, or remove the pictures.";

export function unsentPicture({ id, name, ticket }, remove) {
  const picture = thumbnail(name, address(`/unsent-pictures/${ticket}`), `open ${id}`);
  return el("div.unsent-picture", {}, picture, iconButton("close", `Remove ${name}`, remove, `remove ${id}`));
}

export function showPictures(node, { pictures = [] }) {
  if (!pictures.length || node.pictures) return;
  const chat = encodeURIComponent(current("openChat"));
  const draw = ({ key, name, width, height }) => {
    const control = thumbnail(name, address(`/chats/${chat}/pictures/${key}`), `open ${key}`);
    // Its room is known before it arrives, so that the transcript does not jump.
    control.style.setProperty("--shape", Math.min(Math.max(width / height || 1, 0.5), 2.5));
    return control;
  };
  node.pictures = node.parts.before.appendChild(el("div.sent-pictures", {}, pictures.map(draw)));
}

/** Says so while a picture is attached that one of the answering models would not see. */
export function blindnessNotice() {
  const node = el("div.blindness", { role: "status" });
  const draw = () => {
    const [first, second] = hasPictures() ? (current("answering") ?? []) : [];
    redraw(node, [first, second], () => [
      first?.blindness && note(`${first.name}: ${first.blindness}`),
      second?.blindness && note(`The second model, ${second.name}, cannot see pictures. It will answer without them.`),
    ]);
  };
  for (const topic of ["answering", "attachments", "openChat"]) watch(topic, draw);
  return node;
}

/** For `onSend`, once the files are read. It also covers last time's model, which is not loaded yet. */
export async function requireSight() {
  const [first] = hasPictures() ? await call("answering_models", { second: null }) : [];
  if (first?.blindness) throw new Error(NOT_SENT);
}

function thumbnail(name, url, key) {
  const onerror = () => control.replaceChildren(el("span.hint", {}, `${name} could not be shown`));
  const image = el("img", { src: `${url}?small=true`, alt: name, loading: "lazy", decoding: "async", onerror });
  const onclick = () => openDialog(name, el("img", { src: url, alt: name })).classList.add("picture-view");
  const control = el("button.thumbnail", { type: "button", title: name, "aria-label": `Enlarge ${name}`, "data-key": key, onclick }, image);
  return control;
}
