// Drawn on a grid of 24. In a part's HTML, `data-icon` puts one at the start of an element.

const SHAPES = {
  mark: '<circle cx="12" cy="12" r="7.2"/><path d="M1 12h22"/>',
  send: '<path d="M12 19V5M6 11l6-6 6 6"/>',
  stop: '<rect x="7" y="7" width="10" height="10" rx="1" fill="currentColor"/>',
  down: '<path d="M12 5v14M6 13l6 6 6-6"/>',
  add: '<path d="M12 5v14M5 12h14"/>',
  close: '<path d="M6 6l12 12M18 6L6 18"/>',
  delete: '<path d="M4 7h16M9.5 7V4h5v3M6.5 7l1 13h9l1-13"/>',
  copy: '<rect x="9" y="9" width="11" height="11" rx="2"/><path d="M5 15a1 1 0 0 1-1-1V6a2 2 0 0 1 2-2h8a1 1 0 0 1 1 1"/>',
  again: '<path d="M19.5 14a7.7 7.7 0 1 1-1.6-7L20 9.5M20 4v5.5h-5.5"/>',
  chats: '<path d="M4 7h16M4 12h16M4 17h10"/>',
  sliders: '<path d="M4 8h8M17 8h3M4 16h3M12 16h8"/><circle cx="14.5" cy="8" r="2.5"/><circle cx="9.5" cy="16" r="2.5"/>',
};

export function icon(name) {
  const template = document.createElement("template");
  template.innerHTML = `<svg class="glyph" viewBox="0 0 24 24" aria-hidden="true">${SHAPES[name]}</svg>`;
  return template.content.firstChild;
}
