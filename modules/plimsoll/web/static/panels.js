// The two panels that fold away: "sampling", and on a narrow screen "sidebar".

export function showPanel(name, open) {
  const panel = document.getElementById(name);
  const hadFocus = panel.contains(document.activeElement);
  const toggles = [...document.querySelectorAll(`[data-panel="${name}"]`)];
  document.body.classList.toggle(`${name}-open`, open);
  for (const toggle of toggles) toggle.setAttribute("aria-expanded", open);
  if (open) panel.querySelector("button").focus();
  else if (hadFocus) toggles.find((toggle) => toggle.offsetParent)?.focus();
}

export function bindPanelToggles(root) {
  for (const toggle of root.querySelectorAll("[data-panel]")) {
    const isOpen = () => document.body.classList.contains(`${toggle.dataset.panel}-open`);
    toggle.setAttribute("aria-expanded", isOpen());
    toggle.onclick = () => showPanel(toggle.dataset.panel, !isOpen());
  }
}

/** Esc inside an open panel closes it, and stops no reply. */
export function closeOnEscape(name) {
  document.getElementById(name).addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !document.body.classList.contains(`${name}-open`)) return;
    event.stopPropagation();
    showPanel(name, false);
  });
}
