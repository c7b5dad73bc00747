// One field leads to search results or to a repository's quants. The hub is asked only on Enter or a click.

import { button, details, el, fill, onEnter, problem } from "./dom.js";
import { call } from "./live.js";
import { offerList, withdrawOffers } from "./offers.js";
import { tokenButton } from "./token.js";

const NOTHING = "No language model matches. Try fewer words, or type its name as owner/name.";

export function mount(root) {
  const field = root.querySelector("#download input");
  const found = root.querySelector("#found");
  let question = 0; // a late answer to an earlier one is dropped
  let search = null; // the results to go back to

  function show(...children) {
    const hadFocus = found.contains(document.activeElement);
    fill(found, children);
    if (hadFocus) found.querySelector("button")?.focus({ preventScroll: true });
  }

  function leave() {
    question++;
    withdrawOffers();
  }

  function close() {
    leave();
    if (found.contains(document.activeElement)) field.focus();
    search = null;
    fill(found);
  }

  function head(title, canGoBack) {
    const way = canGoBack ? button("Back", showResults, ".small.quiet") : button("Close", close, ".small.quiet");
    return el("div.card-head", {}, title, way);
  }

  function showResults() {
    leave();
    const { text, results } = search;
    const count = `${results.length} model${results.length === 1 ? "" : "s"}`;
    const title = el("p.hint", { role: "status" }, text ? `${count} for “${text}”` : "The most downloaded models");
    const rows = results.map((model) => el("li", {}, result(model, () => ask(model.id))));
    show(head(title), results.length ? el("ul.results", {}, rows) : el("p.hint", {}, NOTHING));
  }

  function showOffers({ repository, narrowed, offers }) {
    const title = el("span.choice-name", { role: "status" }, repository);
    const others = narrowed && button("Show every quant", () => ask(repository), ".small.quiet.more");
    show(head(title, search), offerList(offers), others);
    const best = found.querySelector(".quant:has(.best)");
    if (best) best.parentNode.scrollTop = best.offsetTop - (best.parentNode.clientHeight - best.offsetHeight) / 2;
  }

  async function ask(text) {
    leave();
    const mine = question;
    show(head(el("p.hint", { role: "status" }, "Asking Hugging Face…"), search));
    const answer = await call("look_up", { text }).catch((error) => ({ problem: error.message }));
    if (mine !== question) return;
    if (answer.offers) showOffers(answer);
    else if (answer.results) {
      search = { text, results: answer.results };
      showResults();
    } else {
      const title = el("span.choice-name", {}, text);
      show(head(title, search), problem(answer.problem), answer.needsToken && tokenButton());
    }
  }

  function submit() {
    search = null;
    ask(field.value.trim());
  }

  onEnter(field, submit);
  root.querySelector("#download button").onclick = submit;
}

function result({ id, details: facts, gated }, onclick) {
  const name = el("span.choice-name", {}, id, gated && el("span.tag", {}, "Gated"));
  return el("button.result", { type: "button", onclick }, el("span.choice-text", {}, name, details(facts)));
}
