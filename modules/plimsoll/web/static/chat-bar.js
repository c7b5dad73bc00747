// The line over the conversation: the chat's title and menu, and the buttons of the panels.

import { chatMenu } from "./chat-commands.js";
import { bindKeys } from "./keys.js";
import { current, watch } from "./live.js";
import { bindMenu } from "./menu.js";
import { bindPanelToggles, bindSidebarToggle } from "./panels.js";
import { placeSlots } from "./slots.js";

export function mount(root) {
  const [heading, badge, menu] = ["#chat-heading", ".badge", "#chat-menu"].map((each) => root.querySelector(each));
  bindMenu(menu, () => chatMenu(current("conversation").summary));
  bindSidebarToggle(root.querySelector("#sidebar-toggle"));
  bindPanelToggles(root);
  placeSlots(root);
  bindKeys(root.querySelector("#chat-bar"));
  watch("conversation", ({ summary, temporary }) => {
    heading.textContent = summary?.title ?? "New chat";
    badge.hidden = !temporary;
    menu.hidden = !summary;
  });
}
