// The header's memory and speed, and the details behind them.

import { el, fill, openTab, redraw } from "./dom.js";
import { publish, watch } from "./live.js";

export function showIndicators(strip, popover) {
  const [condition, list] = [popover.querySelector(".condition"), popover.querySelector("dl")];
  watch("memory", ({ state, level, meaning, gauges, speed, details }) => {
    strip.dataset.level = popover.dataset.level = level;
    redraw(strip, [state, gauges, speed], () => [
      el("span.gauge.speed", {}, speed),
      gauges.map(gauge),
      el("span.condition", {}, el("span.dot"), state),
    ]);
    fill(condition, el("span.dot"), el("span", {}, el("b", {}, `${state}. `), meaning));
    redraw(list, details, () => details.map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
  });
  // Old figures must not pass for present ones.
  watch("connected", (connected) => strip.toggleAttribute("data-stale", !connected));

  popover.querySelector("button").onclick = () => {
    popover.hidePopover();
    openTab("model");
    publish("history-wanted", true);
  };
  // Esc closes the details, and stops no reply.
  const closeOnEscape = (event) => event.key === "Escape" && popover.matches(":popover-open") && event.stopPropagation();
  window.addEventListener("keydown", closeOnEscape, { capture: true });
}

function gauge({ label, value, total, unit, fraction }) {
  return el(
    "span.gauge",
    { "data-gauge": label.toLowerCase() },
    el("span", {}, `${label} `, el("b", {}, value), el("span.total", {}, total), `${unit} `),
    fraction !== null && el("span.bar", { style: `--fraction: ${fraction}` }),
  );
}
