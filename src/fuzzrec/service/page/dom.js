// Building the pages. Text from the data only ever becomes text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

function built(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const el = (tag, properties = {}, ...children) => built(document.createElement(tag), properties, children);
export const svg = (tag, properties = {}, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export const named = (item) => item.title ?? `Item ${item.item}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const note = (text) => el("p", { class: "note" }, text);
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const signed = (amount, digits) => (amount < 0 ? "−" : "+") + Math.abs(amount).toFixed(digits);
export const day = (seconds) =>
  new Date(1000 * seconds).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
export const heading = (attribute) => sentence(attribute.replaceAll("_", " "));

export function bar(share, kind = "") {
  const filled = el("span", { class: kind });
  filled.style.width = `${100 * Math.min(Math.abs(share), 1)}%`;
  return el("span", { class: "bar", "aria-hidden": "true" }, filled);
}

export const barred = (text, share, number, kind = share < 0 ? "against" : "") =>
  el("li", { class: "barred" }, el("span", {}, text), bar(share, kind), el("span", { class: "number" }, number));

// The foot of a list that goes on. Without `onclick`, no more can be shown.
export function more(shown, total, onclick) {
  const count = `${shown.toLocaleString("en")} of ${total.toLocaleString("en")}`;
  return shown < total && el("p", { class: "more" }, count, onclick && el("button", { class: "quiet", onclick }, "Show more"));
}

// Calls `action` once the typing in a field pauses.
export function whenTyped(field, action) {
  let typing;
  field.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => action(), 150);
  };
}

// A press moves the rows, so the second half of a double click, or a held key, would land on another.
function ignoreRepeat(event) {
  const repeated = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (!repeated || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const type of ["click", "keydown"]) document.addEventListener(type, ignoreRepeat, { capture: true });
