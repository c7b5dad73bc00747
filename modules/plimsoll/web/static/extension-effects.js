// What extensions do to the whole page: their styles and scripts, their media, and word of their failures.

import { el, fill, openTab, redraw } from "./dom.js";
import { forScript } from "./extension-script.js";
import { keep, recall } from "./keep.js";
import { act, publish, watch } from "./live.js";
import { onMessage } from "./slots.js";

const RETURN_KEY = "returnToExtensions";
const TOLD_KEY = "extensionProblems";
const MEDIA = /^data:(image|audio)\//;
const AsyncFunction = (async () => {}).constructor;

export function applyExtensions() {
  const styles = document.body.appendChild(el("div", { hidden: true }));
  const started = new Map(); // by name, what ends each script
  let edition;
  watch("extensions", ({ edition: newest, list }) => {
    if ((edition ??= newest) !== newest) return reload();
    redraw(styles, list.map(rules), () => list.map(rules).map((css) => css && el("style", {}, css)));
    const scripts = new Map(list.filter(({ js }) => js).map(({ name, js }) => [name, js]));
    for (const [name, life] of started) {
      if (scripts.has(name)) continue;
      life.abort();
      started.delete(name);
    }
    for (const [name, js] of scripts) {
      if (started.has(name)) continue;
      started.set(name, new AbortController());
      run(name, js, started.get(name).signal);
    }
    tell(list.map((each) => each.problem).filter(Boolean));
  });
  onMessage(showMedia);
  if (recall(RETURN_KEY, "sessionStorage")) setTimeout(() => openTab("extensions"));
  keep(RETURN_KEY, null, "sessionStorage");
}

/** Tabs and panels have come or gone, and Gradio draws those only when the page loads. */
function reload() {
  if (document.querySelector('#extensions-tab-button[aria-selected="true"]')) keep(RETURN_KEY, "yes", "sessionStorage");
  location.reload();
}

function rules({ on, chosen, css, styleClass }) {
  return chosen && !on ? `[id^="${styleClass}-"] { display: none !important; }` : css;
}

async function run(name, source, signal) {
  const fail = (error) => act("extension_script_failed", { name, fault: String(error) });
  try {
    await new AsyncFunction("plimsoll", source)(forScript(name, signal, fail));
  } catch (error) {
    fail(error);
  }
}

/** As Gradio would: `source` is a function, or else statements. */
export async function runListener(name, source, values) {
  let script;
  let isExpression = true;
  try {
    script = new AsyncFunction(`return (\n${source.trim().replace(/;+$/, "")}\n);`);
  } catch {
    isExpression = false;
  }
  try {
    script ??= new AsyncFunction(source);
  } catch (error) {
    act("extension_script_failed", { name, fault: String(error) });
    return new Promise(() => {}); // so that the listener goes no further
  }
  const result = await script(...values);
  if (typeof result === "function") return result(...values);
  return isExpression ? undefined : result;
}

/** Each once. The Extensions tab goes on showing them. */
function tell(problems) {
  const told = JSON.parse(recall(TOLD_KEY, "sessionStorage") ?? "[]");
  const news = problems.filter((each) => !told.includes(each));
  keep(TOLD_KEY, JSON.stringify(problems), "sessionStorage");
  if (news.length) publish("problem", news.join(" "));
}

function showMedia(node, { extras }) {
  const given = extras?.display?.media;
  const media = Array.isArray(given) ? given.filter((address) => MEDIA.test(address)) : [];
  if (!media.length && !node.parts.media) return;
  if (!node.parts.media) node.parts.content.after((node.parts.media = el("div.media")));
  if (String(media) === node.parts.media.shown) return;
  node.parts.media.shown = String(media);
  const draw = (src) => (src.startsWith("data:image") ? el("img", { src, alt: "A picture from an extension" }) : el("audio", { src, controls: true }));
  fill(node.parts.media, media.map(draw));
}
