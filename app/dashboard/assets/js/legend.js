// The key to a layer's colours, from the service's own legend.

import { html } from "./dom.js";
import { state } from "./state.js";

export function legend({ title, query }) {
  const { unit, classes } = state.legends.layers[query.layer];
  const isChance = "threshold" in query;
  const swatch = (label, style, name) => html("span", { class: name }, html("i", { style }), label);
  const { colour, hatch_colour } = state.legends.unknown;
  const hatch = `repeating-linear-gradient(135deg, ${hatch_colour} 0 1px, ${colour} 1px 5px)`;
  return [
    html("b", null, `${title}, ${isChance ? "%" : unit}`),
    html(
      "div",
      null,
      classes.map(({ from, colour }) =>
        swatch(`${isChance ? Math.round(100 * from) : from}`, { background: colour }),
      ),
      swatch("unknown", { background: hatch }, "unknown"),
    ),
  ];
}

/** Null below the lowest class. */
export const colourOf = (layer, value) =>
  state.legends.layers[layer].classes.findLast(({ from }) => value >= from)?.colour ?? null;
