// The panels that fold away: "sampling" and others of the class side-panel, and the list of chats.

import { isComposing } from "./dom.js";
import { keep, recall } from "./keep.js";

const NARROW = matchMedia("(max-width: 860px)"); // the list of chats then lies over the conversation
const { classList: state } = document.body;

export function showPanel(name, open) {
  const panel = document.getElementById(name);
  const hadFocus = panel.contains(document.activeElement);
  const toggles = [...document.querySelectorAll(`[data-panel="${name}"]`)];
  if (open) for (const other of document.querySelectorAll(".side-panel.open")) showPanel(other.id, false);
  state.toggle(`${name}-open`, open);
  if (panel.classList.contains("side-panel")) state.toggle("side-panel-open", panel.classList.toggle("open", open));
  for (const toggle of toggles) toggle.setAttribute("aria-expanded", open);
  if (open) panel.querySelector("button").focus();
  else if (hadFocus) toggles.find((toggle) => toggle.offsetParent)?.focus();
}

export function bindPanelToggles(root) {
  for (const toggle of root.querySelectorAll("[data-panel]")) {
    const isOpen = () => state.contains(`${toggle.dataset.panel}-open`);
    toggle.setAttribute("aria-expanded", isOpen());
    toggle.onclick = () => showPanel(toggle.dataset.panel, !isOpen());
  }
}

/** Esc inside an open panel closes it, and stops no reply. */
export function closeOnEscape(name) {
  document.getElementById(name).addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || isComposing(event) || !state.contains(`${name}-open`)) return;
    event.stopPropagation();
    if (name === "sidebar") foldSidebar();
    else showPanel(name, false);
  });
}

/** On a wide screen the list stays as it was left. On a narrow one it opens for one choice. */
export function bindSidebarToggle(toggle) {
  state.toggle("sidebar-hidden", recall("sidebar") === "hidden");
  toggle.onclick = () => {
    if (!isSidebarShown()) return revealSidebar();
    if (NARROW.matches) return foldSidebar();
    hideSidebar(true);
  };
  NARROW.addEventListener("change", foldSidebar);
  tellToggle();
}

export function revealSidebar() {
  if (NARROW.matches) showPanel("sidebar", true);
  else hideSidebar(false);
  tellToggle();
}

/** Only if it lies over the conversation. */
export function foldSidebar() {
  const hadFocus = state.contains("sidebar-open") && document.activeElement.closest("#sidebar");
  state.remove("sidebar-open");
  tellToggle();
  if (hadFocus) document.getElementById("sidebar-toggle").focus();
}

function hideSidebar(hidden) {
  keep("sidebar", state.toggle("sidebar-hidden", hidden) ? "hidden" : null);
  tellToggle();
}

function isSidebarShown() {
  return NARROW.matches ? state.contains("sidebar-open") : !state.contains("sidebar-hidden");
}

function tellToggle() {
  document.getElementById("sidebar-toggle").setAttribute("aria-expanded", isSidebarShown());
}
