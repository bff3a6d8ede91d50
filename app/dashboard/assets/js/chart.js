// Small SVG charts: the frame with its axes, and the marks that go in it.

import { html, svg } from "./dom.js";
import { MINUTE_MS, clock } from "./format.js";

const MARGIN = { left: 34, right: 14, top: 22, bottom: 20 };

/**
 * An axis is its `ticks`, the `label` of a tick, and the `range` that it spans. A `scale` may bend
 * it. `marks` is given the functions from values to pixels.
 */
export function chart({ title, width = 340, height, x, y, marks }) {
  const toPixels = ({ range, scale = (value) => value }, from, to) => {
    const [low, high] = range.map(scale);
    return (value) => +(from + ((scale(value) - low) / (high - low)) * (to - from)).toFixed(1);
  };
  const px = toPixels(x, MARGIN.left, width - MARGIN.right);
  const py = toPixels(y, height - MARGIN.bottom, MARGIN.top);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    svg("text", { class: "title", x: 0, y: 10 }, title),
    y.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${MARGIN.left} ${py(tick)}H${width - MARGIN.right}` }),
      svg("text", { x: MARGIN.left - 5, y: py(tick) + 3, "text-anchor": "end" }, y.label(tick)),
    ]),
    x.ticks.map((tick) =>
      svg("text", { x: px(tick), y: height - 5, "text-anchor": "middle" }, x.label(tick)),
    ),
    marks(px, py),
  );
}

export function timeAxis(start, end, everyMin = 30) {
  const every = everyMin * MINUTE_MS;
  const first = Math.ceil(start / every);
  const ticks = Array.from(
    { length: Math.floor(end / every) - first + 1 },
    (_, i) => (first + i) * every,
  );
  return { range: [start, end], ticks, label: clock };
}

/** From 0, or from a round value under the lowest, to a round value over the highest. */
export function roundAxis(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0.01, ...values)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (times * power) <= 4.5);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from(
    { length: last - first + 1 },
    (_, i) => +((first + i) * step).toPrecision(6),
  );
  return { range: [ticks[0], ticks.at(-1)], ticks, label: String };
}

export const box = (left, right, top, bottom, attributes, hint) =>
  svg(
    "rect",
    { x: left, y: top, width: Math.max(0.5, right - left), height: bottom - top, ...attributes },
    hint && svg("title", null, hint),
  );

/** Breaks where a value is unknown. */
export function line(points, attributes) {
  const moves = points.map(([x, y], i) =>
    y === null ? "" : `${points[i - 1]?.[1] == null ? "M" : "L"}${x} ${y}`,
  );
  return svg("path", { class: "line", d: moves.join(""), ...attributes });
}

/** A line's entry in the key. */
export const keyEntry = (label, attributes) =>
  html(
    "span",
    null,
    svg(
      "svg",
      { viewBox: "0 0 30 6" },
      svg("path", { class: "line", d: "M0 3H30", ...attributes }),
    ),
    label,
  );

export const UNKNOWN_FILL = "url(#hatch)";

export const hatchPattern = () =>
  svg(
    "pattern",
    {
      id: "hatch",
      width: 5,
      height: 5,
      patternUnits: "userSpaceOnUse",
      patternTransform: "rotate(45)",
    },
    svg("path", { class: "hatch", d: "M2 0V5" }),
  );
