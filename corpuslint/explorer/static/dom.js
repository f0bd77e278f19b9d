// Elements are built from text nodes alone, so nothing from a corpus is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return parent;
}

export const make = (tag, properties = {}, ...children) =>
  fill(Object.assign(document.createElement(tag), properties), children);

// Every second piece runs from right to left, and would pull its neighbours out of order.
export const sentence = (pieces) => pieces.map((piece, index) => (index % 2 ? make("bdi", {}, piece) : piece));

export const commas = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${commas(number)} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const isolated = (name) => `\u2068${name}\u2069`;

// Whoever works by keyboard keeps their place when the control with the same name is drawn anew.
export function refill(parent, ...children) {
  const name = parent.contains(document.activeElement) && document.activeElement.name;
  fill(parent, children);
  if (name) [...parent.querySelectorAll("[name]")].find((each) => each.name === name)?.focus();
}
