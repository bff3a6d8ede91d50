// Builds elements. A string child is always text: nothing in the dashboard parses HTML.

export const byId = (id) => document.getElementById(id);

const present = (child) => child || child === 0;

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

export const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces the children where they differ, and keeps the keyboard's place among them. */
export function fill(element, ...children) {
  const wanted = build(element.cloneNode(), null, children);
  if (wanted.isEqualNode(element)) return;
  const controls = () => [...element.querySelectorAll("button, select")];
  const focused = controls().indexOf(document.activeElement);
  element.replaceChildren(...wanted.childNodes);
  controls()[focused]?.focus({ preventScroll: true });
}

/** `choices` are pairs of a value and its label, here and in `tabs`. */
export const options = (choices, chosen) =>
  choices.map(([value, label]) => html("option", { value, selected: value === chosen }, label));

export function fillSelect(select, choices, chosen) {
  fill(select, options(choices, chosen));
  select.value = chosen;
}

export const tabs = (choices, chosen, choose) =>
  choices.map(([value, label]) =>
    html("button", { "aria-pressed": `${value === chosen}`, onclick: () => choose(value) }, label),
  );

/** A list of pairs of a term and its value, without those that have none. */
export const facts = (...pairs) =>
  html(
    "dl",
    null,
    pairs
      .filter(([, value]) => present(value))
      .map(([term, value]) => [html("dt", null, term), html("dd", null, value)]),
  );

export const table = (headings, rows) =>
  html(
    "div",
    { class: "table" },
    html(
      "table",
      null,
      html("tr", null, ...headings.map((heading) => html("th", null, heading))),
      rows.map((row) => html("tr", null, ...row.map((cell) => html("td", null, cell)))),
    ),
  );

let noticeTimer;

/** Says for a few seconds why something that the user asked for failed. */
export function notify(error) {
  const notice = byId("notice");
  const hint = error.status === 403 ? ". To use another, press ? and “Forget my key”." : "";
  notice.textContent = error.message + hint;
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), 8000);
}
