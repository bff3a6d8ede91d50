// Keyboard control, and the help that lists it.

import { acknowledgeFirst } from "./alarm.js";
import { byId, fill, html } from "./dom.js";
import { LAYERS, variant, variants } from "./layers.js";
import { mainMap } from "./maps.js";
import { selectPoint } from "./pane.js";
import { changeSpeed, goTo, step, togglePlaying } from "./player.js";
import { set, state } from "./state.js";
import { toggleZone } from "./status.js";
import { chooseLayer } from "./toolbar.js";

const PAN_PX = 120;
const pan = (x, y) => () => mainMap()?.panBy([x * PAN_PX, y * PAN_PX]);
const toggle = (key) => () => set({ [key]: !state[key] });
const showHelp = () => byId("help").showModal();

// A key that is held down would go on to acknowledge alerts that nobody has seen.
const acknowledgeOnce = ({ repeat }) => repeat || acknowledgeFirst();

function nextVariant() {
  const names = variants().map(({ name }) => name);
  set({ variant: names[(names.indexOf(variant().name) + 1) % names.length] });
}

// The keys as the help shows them, what they do, and each key's action.
const SHORTCUTS = [
  ["Space", "Play or pause", { " ": togglePlaying }],
  ["← →", "Step through time", { arrowleft: () => step(-1), arrowright: () => step(1) }],
  ["N", "The newest observation", { n: () => goTo(0) }],
  ["F", "Speed of the loop", { f: changeSpeed }],
  [
    "1 2 3",
    "Rate, total or chance",
    Object.fromEntries(LAYERS.map(([name], i) => [i + 1, () => chooseLayer(name)])),
  ],
  ["V", "Next period or threshold", { v: nextVariant }],
  [
    "C",
    "Compare what fell with the nowcast of an hour ago",
    { c: () => set({ compare: state.compare ? "" : "earlier:60" }) },
  ],
  ["G W", "Show gauges, watches", { g: toggle("showGauges"), w: toggle("showWatches") }],
  [
    "Shift+arrows",
    "Move the map",
    {
      "shift+arrowleft": pan(-1, 0),
      "shift+arrowright": pan(1, 0),
      "shift+arrowup": pan(0, -1),
      "shift+arrowdown": pan(0, 1),
    },
  ],
  [
    "+ − 0",
    "Zoom in, out, or to the domain",
    {
      "+": () => mainMap()?.zoomIn(),
      "=": () => mainMap()?.zoomIn(),
      "-": () => mainMap()?.zoomOut(),
      0: () => set({ centre: "" }),
    },
  ],
  ["P", "Chart the map's centre", { p: () => mainMap() && selectPoint(mainMap().getCenter()) }],
  ["Esc", "Close the chart", { escape: () => set({ selected: "" }) }],
  ["Shift+A", "Acknowledge the alert in the banner", { "shift+a": acknowledgeOnce }],
  ["S", "Map or skill", { s: () => set({ page: state.page === "map" ? "skill" : "map" }) }],
  ["U", "Local time or UTC", { u: toggleZone }],
  ["?", "This help", { "?": showHelp }],
];
const ACTIONS = Object.assign({}, ...SHORTCUTS.map(([, , actions]) => actions));

function press(event) {
  const key = event.key.toLowerCase();
  const action = (event.shiftKey && ACTIONS[`shift+${key}`]) || ACTIONS[key];
  const { target } = event;
  const isTyping =
    target.matches("select") || document.querySelector("dialog[open]");
  const pressesControl = key === " " && target.matches("button, input[type=checkbox]");
  if (!action || !state.about || isTyping || pressesControl) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
}

export function startKeyboard() {
  addEventListener("keydown", press);
  // A control gives the keys back to the map after use, unless it was reached by keyboard.
  let isPointing = false;
  addEventListener("pointerdown", () => (isPointing = true));
  addEventListener("keydown", () => (isPointing = false));
  const release = (controls) => () => {
    if (isPointing && document.activeElement.matches(controls)) document.activeElement.blur();
  };
  addEventListener("click", release("button, input[type=checkbox]"));
  addEventListener("change", release("select"));
  byId("help-button").addEventListener("click", showHelp);
  fill(
    byId("shortcuts"),
    SHORTCUTS.map(([keys, does]) => [
      html("dt", null, html("kbd", null, keys)),
      html("dd", null, does),
    ]),
  );
}
