// Drawn on a grid of 24. In a part's HTML, `data-icon` puts one at the start of an element.

const SHAPES = {
  mark: '<circle cx="12" cy="12" r="7.2"/><path d="M1 12h22"/>',
  undo: '<path d="M9 4.5l-5 5 5 5M4 9.5h10.5a5 5 0 0 1 0 10H11"/>',
  bars: '<path d="M5 6h14M5 12h8M5 18h4" stroke-width="2.6"/>',
  send: '<path d="M12 19V5M6 11l6-6 6 6"/>',
  stop: '<rect x="7" y="7" width="10" height="10" rx="1" fill="currentColor"/>',
  up: '<path d="M12 19V5M6 11l6-6 6 6"/>',
  down: '<path d="M12 5v14M6 13l6 6 6-6"/>',
  add: '<path d="M12 5v14M5 12h14"/>',
  close: '<path d="M6 6l12 12M18 6L6 18"/>',
  delete: '<path d="M4 7h16M9.5 7V4h5v3M6.5 7l1 13h9l1-13"/>',
  copy: '<rect x="9" y="9" width="11" height="11" rx="2"/><path d="M5 15a1 1 0 0 1-1-1V6a2 2 0 0 1 2-2h8a1 1 0 0 1 1 1"/>',
  again: '<path d="M19.5 14a7.7 7.7 0 1 1-1.6-7L20 9.5M20 4v5.5h-5.5"/>',
  more: '<path d="M5 12h.01M12 12h.01M19 12h.01" stroke-width="3"/>',
  edit: '<path d="M4 20l1-4.5L16 4.5a2.1 2.1 0 0 1 3.5 3.5L8.5 19zM14 6.5l3.5 3.5"/>',
  pin: '<path d="M9 4h6l-.5 6 3.5 4H6l3.5-4zM12 14v7"/>',
  branch: '<circle cx="7" cy="5" r="2"/><circle cx="7" cy="19" r="2"/><circle cx="17" cy="8" r="2"/><path d="M7 7v10M17 10c0 4-10 2-10 7"/>',
  continue: '<path d="M5 6l6 6-6 6M13 6l6 6-6 6"/>',
  left: '<path d="M15 6l-6 6 6 6"/>',
  right: '<path d="M9 6l6 6-6 6"/>',
  check: '<path d="M5 12.5l4.5 4.5L19 7"/>',
  search: '<circle cx="11" cy="11" r="6.5"/><path d="M16 16l4.5 4.5"/>',
  download: '<path d="M12 4v11M7 10l5 5 5-5M5 20h14"/>',
  attach: '<path d="M19.5 11.5l-7.3 7.3a4.9 4.9 0 0 1-7-7l7.6-7.5a3.3 3.3 0 0 1 4.6 4.6l-7.5 7.6a1.6 1.6 0 0 1-2.3-2.3l6.9-7"/>',
  document: '<path d="M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5M9 13h6M9 17h4"/>',
  upload: '<path d="M12 15V4M7 9l5-5 5 5M5 20h14"/>',
  sidebar: '<rect x="3.5" y="5" width="17" height="14" rx="2.5"/><path d="M9.5 5v14"/>',
  columns: '<rect x="3" y="5" width="7.5" height="14" rx="2"/><rect x="13.5" y="5" width="7.5" height="14" rx="2"/>',
  temporary: '<path d="M4 20l1.3-4.2A8 8 0 1 1 8.2 18.8z" stroke-dasharray="3.4 3.6"/>',
  think: '<path d="M9.5 20.5h5M9 16.5c0-2-3-3-3-7a6 6 0 0 1 12 0c0 4-3 5-3 7z"/>',
  person: '<circle cx="12" cy="8" r="3.5"/><path d="M5 20a7 6 0 0 1 14 0"/>',
  keyboard: '<rect x="3" y="6" width="18" height="12" rx="2"/><path d="M7 10h.01M12 10h.01M17 10h.01M8 14h8"/>',
  sliders: '<path d="M4 8h8M17 8h3M4 16h3M12 16h8"/><circle cx="14.5" cy="8" r="2.5"/><circle cx="9.5" cy="16" r="2.5"/>',
};

const parsed = new Map(); // a page of messages has hundreds

export function icon(name) {
  if (!parsed.has(name)) {
    const template = document.createElement("template");
    template.innerHTML = `<svg class="glyph" viewBox="0 0 24 24" aria-hidden="true">${SHAPES[name]}</svg>`;
    parsed.set(name, template.content.firstChild);
  }
  return document.importNode(parsed.get(name), true);
}
