// The chart of memory and disk traffic. Its figures are MiB, and MiB a second.

import { el, fill } from "./dom.js";
import { call, current, publish, watch } from "./live.js";

const HEIGHT = 100;
const QUIET_TRAFFIC = 16; // the least that the scale shows, so that a trickle looks like one

const size = (mib) => (mib >= 1024 ? `${(mib / 1024).toFixed(1)} GiB` : `${Math.round(mib)} MiB`);
const PLOTS = [
  {
    lines: { ram: "RAM in use", model: "Model", swap: "Swap" },
    spell: size,
    ceiling: (peak, ramTotal) => Math.max(peak, ramTotal),
  },
  {
    lines: { pageIns: "Page-ins from disk", swapTraffic: "Swap traffic" },
    spell: (rate) => `${size(rate)}/s`,
    ceiling: (peak) => 2 ** Math.ceil(Math.log2(Math.max(peak, QUIET_TRAFFIC))),
  },
];

export function mount(root) {
  const card = root.querySelector("#history");
  const plots = PLOTS.map(buildPlot);
  fill(root.querySelector(".plots"), plots.map(({ node }) => node));

  let points = [];
  watch("history", (news) => {
    const oldest = news.points.at(-1).time - news.seconds;
    points = [...(news.afresh ? [] : points), ...news.points].filter(({ time }) => time >= oldest);
    for (const { draw } of plots) draw(points, news);
  });

  let inView = false;
  // A failure means that the socket has closed, and the next one asks again.
  const follow = () =>
    current("connected") && call("follow_history", { wanted: inView && !document.hidden }).catch(() => {});
  new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    follow();
  }).observe(card);
  document.addEventListener("visibilitychange", follow);
  watch("connected", follow);

  watch("history-wanted", (wanted) => {
    if (!wanted) return;
    publish("history-wanted", false);
    reveal(card);
  });
}

/** The tab opens a moment later and then fills, so the chart is held in view until the user takes over. */
function reveal(card) {
  const observer = new ResizeObserver(() => card.scrollIntoView({ block: "nearest" }));
  observer.observe(card.closest("#model-layout"));
  const holding = new AbortController();
  holding.signal.onabort = () => observer.disconnect();
  for (const type of ["pointerdown", "wheel", "keydown"]) {
    window.addEventListener(type, () => holding.abort(), { capture: true, passive: true, signal: holding.signal });
  }
}

function buildPlot({ lines, spell, ceiling }) {
  const names = Object.keys(lines);
  const paths = names.map((name) => svg("path", { "data-line": name }));
  const figures = names.map(() => el("b"));
  const picture = svg("svg", { role: "img", "aria-label": "No readings yet", preserveAspectRatio: "none" });
  picture.append(...paths);
  const [top, since] = [el("span.scale"), el("span")];
  const legend = names.map((name, index) => el("span.key", { "data-line": name }, `${lines[name]} `, figures[index]));
  const axis = el("div.axis", { "aria-hidden": "true" }, since, el("span", {}, "now"));
  const node = el("figure", {}, el("figcaption", {}, legend), top, picture, axis);

  function draw(points, { seconds, ramTotal }) {
    const now = points.at(-1);
    const peaks = names.map((name) => Math.max(...points.map((point) => point[name])));
    const highest = ceiling(Math.max(...peaks), ramTotal);
    const place = (point, name) =>
      `${(seconds - now.time + point.time).toFixed(1)} ${(HEIGHT * (1 - point[name] / highest)).toFixed(1)}`;
    names.forEach((name, index) => {
      paths[index].setAttribute("d", `M${points.map((point) => place(point, name)).join("L")}`);
      fill(figures[index], spell(now[name]));
    });
    const told = names.map((name, index) => `${lines[name]}: ${spell(now[name])} now, ${spell(peaks[index])} at most.`);
    picture.setAttribute("aria-label", told.join(" "));
    picture.setAttribute("viewBox", `0 0 ${seconds} ${HEIGHT}`);
    fill(top, spell(highest));
    fill(since, `${seconds / 60} min ago`);
  }
  return { node, draw };
}

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}
