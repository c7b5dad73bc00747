// Brings one of our components to life, once Gradio has put its HTML on the page.

import { icon } from "./icons.js";

export async function start(name, root, props, trigger) {
  const { mount } = await import(`./${name}.js`);
  for (const node of root.querySelectorAll("[data-icon]")) node.prepend(icon(node.dataset.icon));
  mount(root, props, trigger);
}
