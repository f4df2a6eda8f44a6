// The data's health: what the service found, and a chart of events over time.

import { $, counted, day, el, sentence, svg } from "./dom.js";
import { about, ask, fill } from "./service.js";

const LEVELS = { warning: "Needs attention", note: "Worth knowing", fine: "Fine" };

export function showHealth() {
  fill($("health"), async () => {
    const { findings, activity } = await ask("console/health");
    const groups = Object.entries(LEVELS).map(([level, title]) => {
      const rows = findings.filter((each) => each.level === level).map(({ fact, advice }) => el("li", {}, fact, el("small", {}, advice)));
      const list = rows.length ? el("ul", {}, rows) : level === "warning" && el("p", { class: "note" }, "Nothing.");
      return list && el("section", { class: `card findings ${level}` }, el("h3", {}, title), list);
    });
    return [groups[0], activity && chart(activity), ...groups.slice(1)];
  });
}

function chart({ first, last, days, counts }) {
  const { event } = about.words;
  const most = Math.max(...counts);
  const end = (at) => day(last - 86400 * days * (counts.length - 1 - at));
  const span = { 1: "day", 7: "week" }[days] ?? `${days / 7} weeks`;
  const bars = counts.map((count, at) =>
    svg("rect", { x: at + 0.1, y: most - count, width: 0.8, height: count }, svg("title", {}, `${counted(count, event)} up to ${end(at)}`)),
  );
  const gist = `From ${Math.min(...counts).toLocaleString("en")} to ${most.toLocaleString("en")}, and ${counts.at(-1).toLocaleString("en")} in the latest. A gap or a sudden drop may be a cut export.`;
  return el(
    "figure",
    { class: "card activity" },
    el("figcaption", {}, el("h3", {}, `${sentence(event)}s per ${span}`), el("small", {}, gist)),
    svg("svg", { viewBox: `0 0 ${counts.length} ${most}`, preserveAspectRatio: "none", "aria-hidden": "true" }, bars),
    el("p", { class: "more" }, el("span", {}, day(first)), el("span", {}, day(last))),
  );
}
