// An answer's marks as buttons, and the list of what they cite.

import { el } from "./dom.js";

/** Blocks that are already linked are left alone, so this may run at each change. */
export function linkCitations(content, citations, open) {
  const byMark = new Map(citations.map((citation) => [`[${citation.number}]`, citation]));
  const walker = document.createTreeWalker(content, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const pieces = text.data.split(/(\[\d+\])/);
    if (!pieces.some((piece) => byMark.has(piece)) || text.parentElement.closest("a, code, button, math")) continue;
    text.replaceWith(...pieces.map((piece) => (byMark.has(piece) ? mark(byMark.get(piece), open) : piece)));
  }
}

function mark(citation, open) {
  const { number, label } = citation;
  const attributes = { type: "button", title: label, "aria-label": `Source ${number}: ${label}` };
  const onclick = (event) => open({ ...citation, claim: claimOf(event.currentTarget) });
  return el("button.citation", { ...attributes, onclick }, String(number));
}

/** The words between a mark and the ones before it. */
function claimOf(mark) {
  let claim = "";
  for (let node = mark.previousSibling; node; node = node.previousSibling) {
    if (!node.matches?.(".citation")) claim = node.textContent + claim;
    else if (claim.trim()) break;
  }
  return claim.slice(-400);
}

export function passageButton(passage, open, label = passage.label) {
  const number = passage.number && el("span.citation", {}, String(passage.number));
  const attributes = { type: "button", title: passage.label, "data-key": passage.label, onclick: () => open(passage) };
  return el("button.passage", attributes, number, el("bdi", {}, label));
}
