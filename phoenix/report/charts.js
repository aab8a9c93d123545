"use strict";
// Elements and charts. Text only ever becomes text nodes, so nothing of a user's is read as markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const remark = (text) => html("p", {}, text);
const colours = ["var(--accent)", "var(--cool)", "#2f9e6e", "#9c5fc4", "#b8930a", "#7d8590"];

const fourDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

function number(value) {
  if (value === null || value === undefined) return "-";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(2);
  return (size >= 1000 ? whole : fourDigits).format(value);
}

function duration(seconds) {
  if (seconds < 180) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 10800 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// From values to pixels, with ticks at round numbers.
function scale(values, from, to, isLog) {
  const warp = isLog ? Math.log10 : (value) => value;
  let low = warp(values.reduce((a, b) => Math.min(a, b)));
  let high = warp(values.reduce((a, b) => Math.max(a, b)));
  const margin = 0.04 * (high - low) || 0.1 * Math.abs(low) || 1;
  [low, high] = [low - margin, high + margin];
  const place = (value) => +(from + ((warp(value) - low) / (high - low)) * (to - from)).toFixed(1);
  place.ticks = isLog && high - low > 0.9 ? powerTicks(low, high) : evenTicks(...[low, high].map((v) => (isLog ? 10 ** v : v)));
  return place;
}

function evenTicks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * ([1, 2, 5].find((factor) => (high - low) / (factor * power) <= 6) ?? 10);
  return Array.from({ length: 7 }, (_, n) => (Math.ceil(low / step) + n) * step + 0).filter((tick) => tick <= high);
}

function powerTicks(low, high) {
  const powers = Array.from({ length: Math.ceil(high - low) + 1 }, (_, n) => 10 ** (Math.floor(low) + n));
  const ticks = powers.flatMap((power) => (high - low < 3.5 ? [power, 3 * power] : [power]));
  return ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high);
}

// Axes that hold the points, and ways to draw on them. On a phone they are narrower, so that text stays legible.
function chart(points, xTitle, yTitle, isLog = false, { width = innerWidth < 600 ? 360 : 600, height = 280, xLabel } = {}) {
  const [left, bottom] = [66, height - 40];
  const x = scale(points.map((point) => point[0]), left, width - 14, isLog);
  const y = scale(points.map((point) => point[1]), bottom, 8, false);
  const label = (value) => (Math.abs(value) >= 1e4 ? compact.format(value) : number(value));
  const text = (words, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  const node = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yTitle} against ${xTitle}` },
    y.ticks.map((tick) => svg("path", { class: "grid", d: `M${left} ${y(tick)}H${width}` })),
    y.ticks.map((tick) => text(label(tick), { x: left - 6, y: y(tick) + 4, "text-anchor": "end" })),
    x.ticks.filter((tick, n) => !xLabel || n % 2).map((tick) => text((xLabel || label)(tick), { x: x(tick), y: bottom + 17 })),
    text(xTitle, { x: (left + width) / 2, y: height - 4 }),
    text(yTitle, { transform: `translate(12 ${bottom / 2}) rotate(-90)` }),
  );
  const at = (point) => `${x(point[0])} ${y(point[1])}`;
  return {
    node,
    // One path, however many: ten thousand circles would be slow.
    dots: (some) => node.append(svg("path", { class: "dots", d: some.map((point) => `M${at(point)}h0`).join("") })),
    line: (some, style = "") => node.append(svg("path", { class: "line", style, d: `M${some.map(at).join("L")}h0` })),
    mark: (point, title) =>
      node.append(svg("circle", { class: "front", cx: x(point[0]), cy: y(point[1]), r: 4 }, svg("title", {}, title))),
  };
}

// Each row is a name, the bar's two ends from 0 to 1, and a caption.
function bars(rows) {
  return html("div", { class: "bars" }, rows.flatMap(([name, from, to, caption]) => {
    const style = `margin-left:${100 * Math.min(from, to)}%;width:${100 * Math.abs(to - from)}%`;
    const bar = html("div", { class: to < from ? "worse" : "", style });
    return [html("span", {}, name), html("div", { class: "track" }, bar), html("span", { class: "number" }, caption)];
  }));
}
