// The text as its tokens, and the chart of the likeliest next ones.

import { el, fill, problem, refill } from "./dom.js";
import { call } from "./live.js";

const SETTLE_MS = 150;
const QUOTED = 28;

/** Returns what draws the "notebookTokens" feed. */
export function mountTokenView(root) {
  const [hint, ids, pieces] = [".hint", "input", ".pieces"].map((selector) => root.querySelector(selector));
  let shown = [];
  ids.onchange = () => pieces.classList.toggle("with-ids", ids.checked);

  return ({ tokens = [], count, why }) => {
    const part = tokens.length < count ? `The last ${tokens.length.toLocaleString("en")} tokens.` : "";
    fill(hint, why ?? (count ? part || "Each block is one token." : "There is no text yet."));
    const firstNew = tokens.findIndex((token, index) => String(token) !== String(shown[index]));
    const kept = firstNew < 0 ? tokens.length : firstNew;
    while (pieces.children.length > kept) pieces.lastChild.remove();
    pieces.append(...tokens.slice(kept).map(([id, text]) => {
      const piece = el("span.piece", { title: `Token ${id}`, "data-id": id }, text.replaceAll("\n", "↵"));
      return el("span", {}, piece, text.includes("\n") ? el("br") : el("wbr"));
    }));
    shown = tokens;
  };
}

/** Returns what brings it up to date, which asks the model only while the chart is on show. */
export function mountOdds(root, open, editor) {
  const [hint, odds] = [".hint", ".odds"].map((selector) => root.querySelector(selector));
  const wanted = () => (open.settled && !open.busy ? `${open.id} ${open.revision} ${editor.cursor}` : null);
  let [shown, asking, timer] = [];

  async function ask() {
    const key = wanted();
    if (asking || !key || key === shown || !root.offsetParent) return;
    const at = editor.cursor;
    const before = editor.box.value.slice(0, at);
    asking = true;
    try {
      if (before) draw(await call("likeliest_tokens", { document: open.id, at }), before);
      else draw({ tokens: [] }, before);
    } catch (error) {
      fill(hint);
      refill(odds, problem(error.message));
    }
    [shown, asking] = [key, false];
    update();
  }

  function draw({ tokens, seen }, before) {
    const tail = [...before.slice(-2 * QUOTED)].slice(-QUOTED).join("");
    const quote = el("q", {}, (tail === before ? "" : "…") + tail.replaceAll("\n", "↵"));
    const part = seen?.start > 0 && ` It sees the last ${seen.tokens.toLocaleString("en")} tokens.`;
    fill(hint, before ? ["The model’s odds after ", quote, ". Click one to write it.", part] : "Write a beginning.");
    refill(odds, tokens.map(bar));
  }

  function bar({ id, text, whole, probability }, rank) {
    const percent = probability < 0.001 ? "<0.1%" : `${(100 * probability).toFixed(1)}%`;
    const onclick = () => whole && wanted() === shown && open.change("pick_token", { at: editor.cursor, text });
    const name = id < 0 ? "This token" : `Token ${id}`; // a remote server may tell no ids
    const title = whole ? name : `${name} is only part of a character, so it cannot be written alone.`;
    const spelled = text.replaceAll(" ", "␣").replaceAll("\n", "↵").replaceAll("\t", "⇥");
    return el(
      "button.odd",
      { type: "button", title, onclick, "data-key": rank, "aria-disabled": !whole && "true", style: `--share: ${probability}` },
      el("bdi", {}, spelled),
      el("span", {}, percent),
    );
  }

  function update(afresh) {
    if (afresh) shown = undefined;
    odds.setAttribute("aria-busy", wanted() !== shown);
    clearTimeout(timer);
    timer = setTimeout(ask, SETTLE_MS);
  }

  new IntersectionObserver(() => update()).observe(root);
  return update;
}
