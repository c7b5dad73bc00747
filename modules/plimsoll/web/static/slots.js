// Where other parts of the page add to the Chat tab. Any of these may be called before or after it is drawn.

import { el } from "./dom.js";

const slots = new Map();
const senders = [];
const decorators = [];
const drawn = new Set();

/** "above", "attachments", "tools" and "meter" are in the composer, and "panels" is over the conversation. */
export function inSlot(name, node) {
  slot(name).append(node);
}

/** Puts the slots in place of the elements that stand for them. */
export function placeSlots(root) {
  for (const place of root.querySelectorAll("[data-slot]")) place.replaceWith(slot(place.dataset.slot));
}

function slot(name) {
  if (!slots.has(name)) slots.set(name, el(`div.slot.slot-${name}`));
  return slots.get(name);
}

/** `extras()` gives what goes with the message, or null, or throws to hold it back. Then comes `sent(chat)`. */
export function onSend(sender) {
  senders.push(sender);
}

export async function gatherExtras() {
  return Object.assign({}, ...(await Promise.all(senders.map((sender) => sender.extras?.()))));
}

export function tellSent(chat) {
  for (const sender of senders) sender.sent?.(chat);
}

/** `decorate(node, change)` is called at each change of a message, ten times a second while it streams. */
export function onMessage(decorate) {
  decorators.push(decorate);
  for (const node of drawn) decorate(node, node.change);
}

export function decorateMessage(node) {
  drawn.add(node);
  for (const decorate of decorators) decorate(node, node.change);
}

export function forgetMessage(node) {
  drawn.delete(node);
}
