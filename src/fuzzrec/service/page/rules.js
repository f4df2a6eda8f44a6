// A goal's rules in words, and drawn: a chart per signal, with its fuzzy sets along the axis and their effects above.

import { $, el, note, sentence, signed, svg } from "./dom.js";
import { chosenGoal, offerGoals } from "./goals.js";
import { about, ask, fill } from "./service.js";

const RULES_SHOWN = 5;
// In a chart's own units: the curves lie between TOP and BOTTOM, and the sets stand on FLOOR.
const [LEFT, RIGHT, TOP, BOTTOM, FLOOR] = [34, 288, 8, 112, 144];

export const beginRules = () => offerGoals($("rules-goal"), about.goals);
$("rules-goal").onchange = showRules;

export function showRules() {
  const goal = chosenGoal($("rules-goal"));
  fill($("rules"), async () => {
    const [told, curves] = await Promise.all([ask(`rules?goal=${goal}`), ask(`console/curves?goal=${goal}`)]);
    const all = [0, ...curves.signals.flatMap((signal) => signal.effects.flat())];
    const range = [Math.min(...all), Math.max(...all)];
    const charts = curves.signals.map((signal) =>
      el("figure", { class: "card" }, el("figcaption", {}, `…${signal.name}`), chart(signal, curves, range)),
    );
    return [el("div", { class: "pair" }, inWords(told.items), key(curves)), el("div", { class: "charts" }, charts)];
  });
}

function inWords(rules) {
  const rows = rules.map(({ rule }) => el("li", {}, `${sentence(rule)}.`));
  const rest = rows.splice(RULES_SHOWN);
  return el(
    "section",
    { class: "card told" },
    el("h3", {}, "In words, the largest first"),
    rows.length ? el("ol", {}, rows) : note("No rule has an effect for this goal."),
    rest.length > 0 && el("details", {}, el("summary", { class: "quiet" }, `${rest.length} more`), el("ol", { start: RULES_SHOWN + 1 }, rest)),
  );
}

function key({ learned, histories }) {
  const sample = (at) => svg("svg", { viewBox: "0 0 30 8", "aria-hidden": "true" }, svg("path", { class: `curve c${at}`, d: "M0 4H30" }));
  const how = learned
    ? "These rules were learned from your data. The triangles are the fuzzy sets of evidence, and a rule fires as far as the evidence belongs to its set."
    : "These rules are fixed, and only multiply the evidence. Learning takes at least 200 people, and is kept only where it does better.";
  return el(
    "section",
    { class: "card key" },
    el("h3", {}, "How to read the charts"),
    el("p", {}, `A score is a sum. Each chart shows what is added for evidence that the ${about.words.item}…`),
    note(how),
    el("ul", {}, histories.map((history, at) => el("li", {}, sample(at), `The history has ${history}`))),
  );
}

function chart({ name, effects }, { learned, steps, histories }, [low, high]) {
  const x = (step) => LEFT + ((RIGHT - LEFT) * Math.min(Math.max(step, 0), steps.length - 1)) / (steps.length - 1);
  const y = (effect) => BOTTOM - ((BOTTOM - TOP) * (effect - low)) / (high - low || 1);
  // A label that would run into the 0 is left out.
  const levels = [0, ...[low, high].filter((level) => Math.abs(y(level) - y(0)) > 10)].flatMap((level) => [
    svg("path", { class: level ? "level" : "level zero", d: `M${LEFT} ${y(level)}H${RIGHT}` }),
    svg("text", { x: LEFT - 5, y: y(level) + 3 }, level ? signed(level, 1) : "0"),
  ]);
  const sets = steps.flatMap((step, at) => [
    learned && svg("path", { class: "set", d: `M${x(at - 1)} ${FLOOR}L${x(at)} ${BOTTOM + 10}L${x(at + 1)} ${FLOOR}z` }),
    svg("text", { transform: `translate(${x(at) + 3} ${learned ? FLOOR + 11 : BOTTOM + 15}) rotate(${learned ? -35 : 0})` }, step),
  ]);
  const lines = effects.map((row, at) => svg("polyline", { class: `curve c${at}`, points: row.map((effect, step) => [x(step), y(effect)]).join(" ") }));
  const ends = effects.map((row, at) => `${signed(row.at(-1), 1)} if the history has ${histories[at]}`);
  const label = `Evidence that it ${name} adds ${learned ? "up to" : "for each unit"} ${ends.join(", ")}.`;
  return svg("svg", { viewBox: `0 0 296 ${learned ? FLOOR + 52 : BOTTOM + 20}`, role: "img", "aria-label": label }, levels, sets, lines);
}
