// A visitor's ratings, which stay in this tab, and the buttons that give them. A change fires the event "rated".

import { $, el, named, note } from "./dom.js";
import { about, ask } from "./service.js";

const RATINGS = {
  invitation: "Rate a few that you know",
  own: "Your ratings",
  counted: "rating",
  none: "None yet. What you rate here stays in this tab.",
  begin: "Rate a few, and this list becomes yours.",
  likeOne: "Give one a high rating.",
  popular: "Among the most liked",
  unchosen: "Nobody has rated it yet",
  unrelated: "Your ratings count neither for nor against it",
};
const LIKES = {
  invitation: "Like a few that you know",
  own: "Your likes",
  counted: "interaction",
  none: "None yet. What you like here stays in this tab.",
  begin: "Like a few, and this list becomes yours.",
  likeOne: "Like one.",
  popular: "Among the most chosen",
  unchosen: "Nobody has chosen it yet",
  unrelated: "Nothing that you like points to it",
};

export const words = () => (about.implicit ? LIKES : RATINGS);
export const lookUp = (item) => ask(`items/${encodeURIComponent(item)}`);

// By item id, its title and rating.
export let mine;

export function recallMine() {
  const stored = JSON.parse(sessionStorage.getItem(`ratings ${about.fingerprint}`) ?? "[]");
  mine = new Map(stored.filter(([, own]) => about.scale[0] <= own.rating && own.rating <= about.scale[1]));
}

export function clearMine() {
  mine.clear();
  changed();
}

// Stars suit whole or half steps up to 5. Any other scale shows its numbers.
function look() {
  if (about.implicit) return "like";
  const [first] = about.steps;
  const regular = about.steps.every((step, place) => step === first * (place + 1)) && about.steps.at(-1) <= 5;
  return (regular && { 1: "stars", 0.5: "stars halves" }[first]) || "numbers";
}

export function rater(item) {
  const kind = look();
  const steps = about.implicit ? [about.scale[1]] : about.steps;
  const buttons = steps.map((rating) => {
    const number = +rating.toPrecision(6);
    const label = about.implicit ? "Like" : `${number} of ${+steps.at(-1).toPrecision(6)}`;
    const onclick = () => rate(item, mine.get(item.item)?.rating === rating ? null : rating);
    const text = { like: label, numbers: number }[kind];
    return el("button", { "aria-label": label, title: label, value: rating, onclick }, text);
  });
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
  };
  const name = about.implicit ? named(item) : `Rate ${named(item)}`;
  const properties = { class: `rater ${kind}`, role: "toolbar", "aria-label": name, onkeydown };
  return paint(el("span", { ...properties, "data-item": item.item }, buttons));
}

function paint(group) {
  const rating = mine.get(group.dataset.item)?.rating;
  const buttons = [...group.children];
  const chosen = buttons.find((button) => +button.value === rating);
  for (const button of buttons) {
    button.classList.toggle("lit", +button.value <= rating);
    button.setAttribute("aria-pressed", button === chosen);
    button.tabIndex = button === (chosen ?? buttons[0]) ? 0 : -1;
  }
  return group;
}

function rate({ item, title }, rating) {
  if (rating === null) mine.delete(item);
  else mine.set(item, { item, title, rating });
  changed();
}

function changed() {
  const focused = document.activeElement;
  sessionStorage.setItem(`ratings ${about.fingerprint}`, JSON.stringify([...mine]));
  showMine();
  document.querySelectorAll(".rater").forEach(paint);
  // The keyboard must not lose its place when the control that it was on goes away.
  if (focused.closest("#columns")) $("picks-title").focus({ preventScroll: true });
  else if (!focused.isConnected || focused.hidden) {
    const same = $("mine").querySelector(`[data-item="${CSS.escape(focused.parentNode.dataset.item)}"] [tabindex="0"]`);
    (same ?? $("mine").querySelector(".remove") ?? $("picks-title")).focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event("rated"));
}

// A refit may drop an item, and the service refuses every list while a rating names it.
export async function forgetDropped() {
  const known = mine;
  const check = (item) => lookUp(item).catch((error) => error.status === 404 && known.delete(item));
  if ((await Promise.all([...known.keys()].map(check))).includes(true)) changed();
}

export function showMine() {
  const rows = [...mine.values()].reverse().map((own) => {
    const remove = { class: "remove", "aria-label": `Remove ${named(own)}`, onclick: () => rate(own, null) };
    const name = el("span", { class: "name" }, named(own));
    return el("li", {}, name, !about.implicit && rater(own), el("button", remove, "×"));
  });
  $("mine").replaceChildren(rows.length ? el("ul", { class: "rows" }, rows) : note(words().none));
  $("clear").hidden = !rows.length;
}
