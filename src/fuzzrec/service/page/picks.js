// A list of picks, each of which opens to show the sum behind its score.

import { bar, barred, el, heading, named, note, sentence, signed } from "./dom.js";
import { fill } from "./service.js";

const PARTS_SHOWN = 5;

// `opened` holds the items whose sums stay open when the list is made anew. `explain` asks for an item's sum,
// and `beneath` may add something to it.
export function pickList(picks, { opened, explain, beneath }) {
  const rows = picks.map((pick) => {
    const why = el("div", { class: "why" });
    const details = el("details", opened.has(pick.item) ? { open: "" } : {}, summary(pick), why);
    details.ontoggle = () => {
      if (!details.open) return void opened.delete(pick.item);
      opened.add(pick.item);
      fill(why, async () => explained(await explain(pick.item), sentence(pick.reason), beneath?.(pick)));
    };
    return el("li", {}, details);
  });
  return el("ol", {}, rows);
}

function summary(pick) {
  const strength = { class: "strength", title: "Its score, as a share of the best score" };
  return el(
    "summary",
    {},
    el("span", { class: "rank" }, pick.rank),
    el("span", { class: "name" }, el("b", {}, named(pick)), el("small", {}, sentence(pick.reason))),
    pick.score > 0 && el("span", strength, bar(pick.confidence), `${Math.round(100 * pick.confidence)}%`),
  );
}

function explained(why, reason, beneath) {
  const sets = Object.entries(why.memberships).flatMap(([attribute, grades]) => {
    const strongest = Object.entries(grades).sort((a, b) => b[1] - a[1]).slice(0, PARTS_SHOWN);
    const lines = strongest.map(([value, grade]) => barred(value, grade, grade.toFixed(2), "grade"));
    return [el("h5", {}, heading(attribute)), el("ul", {}, lines)];
  });
  const unscored = [el("h4", {}, "Why it is here"), note(`${reason}. It scores 0, and among such items the more popular come first.`)];
  return [
    el("div", { class: "contributions" }, why.parts.length ? sum(why, PARTS_SHOWN) : unscored, beneath),
    sets.length && el("div", { class: "memberships" }, el("h4", {}, "Its fuzzy memberships"), sets),
  ];
}

// The largest parts of a score, and the rest as one line that opens to show them too.
function sum(why, shown) {
  const parts = why.parts.toSorted((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const rest = parts.length > shown + 1 ? parts.splice(shown) : [];
  const lines = parts.sort((a, b) => b.contribution - a.contribution).map((part) => [sentence(part.text), part.contribution]);
  if (rest.length) {
    const onclick = () => {
      const whole = sum(why, Infinity);
      box.replaceWith(whole);
      whole.lastChild.focus();
    };
    const all = el("button", { class: "quiet", title: "Show every part", onclick }, `${rest.length} more, each smaller`);
    lines.push([all, rest.reduce((total, part) => total + part.contribution, 0)]);
  }
  const widest = Math.max(...lines.map(([, amount]) => Math.abs(amount)));
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(widest || 1)), 0), 8);
  const rows = lines.map(([text, amount]) => barred(text, amount / widest, signed(amount, digits)));
  const list = el("ul", shown === Infinity ? { class: "long", tabindex: 0, "aria-label": "Every part" } : {}, rows);
  const box = el("div", {}, el("h4", {}, `What makes its score of ${why.score.toFixed(digits)}`), list);
  return box;
}
