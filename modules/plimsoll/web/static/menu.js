// A menu that drops from a button. It is made when it is opened, so a long list of buttons costs little.

import { el, iconButton } from "./dom.js";
import { icon } from "./icons.js";

const GAP = 4;
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

export function menuButton(label, items, key = label) {
  return bindMenu(iconButton("more", label, null, key), items);
}

/** `items()` gives a list of {label, run}, each perhaps with icon, hint, danger or checked. */
export function bindMenu(opener, items) {
  let wasOpen = false; // the browser has closed the menu by the time of the click
  opener.setAttribute("aria-haspopup", "menu");
  opener.setAttribute("aria-expanded", false);
  opener.onpointerdown = () => (wasOpen = opener.getAttribute("aria-expanded") === "true");
  opener.onclick = ({ detail }) => (wasOpen && detail ? null : open(opener, items().filter(Boolean)));
  return opener;
}

function open(opener, items) {
  const close = () => {
    menu.hidePopover();
    opener.focus({ preventScroll: true });
  };
  const entries = items.map((item) => entry(item, close));
  const label = opener.getAttribute("aria-label") ?? opener.textContent;
  const menu = el("div.menu", { popover: "auto", role: "menu", "aria-label": label }, entries);
  menu.addEventListener("beforetoggle", ({ newState }) => opener.setAttribute("aria-expanded", newState === "open"));
  menu.addEventListener("toggle", ({ newState }) => newState === "closed" && menu.remove());
  menu.onkeydown = (event) => {
    const at = entries.indexOf(document.activeElement);
    if (event.key === "Escape" || event.key === "Tab") close();
    else if (event.key in STEPS) entries.at((at + STEPS[event.key]) % entries.length).focus();
    else if (event.key === "Home" || event.key === "End") entries.at(event.key === "End" ? -1 : 0).focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.getElementById("shell").append(menu);
  menu.showPopover();
  place(menu, opener.getBoundingClientRect());
  entries[0].focus();
}

function entry({ label, run, icon: shape, hint, danger, checked }, close) {
  const role = checked === undefined ? { role: "menuitem" } : { role: "menuitemradio", "aria-checked": `${checked}` };
  const onclick = () => {
    close();
    run();
  };
  return el(
    danger ? "button.danger" : "button",
    { type: "button", tabindex: -1, onclick, ...role },
    icon(shape ?? "check"),
    el("span", {}, label),
    hint && el("span.hint", { "aria-hidden": "true" }, hint),
  );
}

function place(menu, from) {
  const { width, height } = menu.getBoundingClientRect();
  const left = from.left + width > innerWidth - GAP ? from.right - width : from.left;
  const top = from.bottom + height > innerHeight - 2 * GAP ? from.top - height - GAP : from.bottom + GAP;
  Object.assign(menu.style, { left: `${Math.max(GAP, left)}px`, top: `${Math.max(GAP, top)}px` });
}
