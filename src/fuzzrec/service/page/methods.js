// A visitor's picks from the served model and from the papers' methods, or why a method has none.

import { $, el, named, note } from "./dom.js";
import { pickList } from "./picks.js";
import { forgetDropped, lookUp, mine, rater, words } from "./ratings.js";
import { about, ask, fill, showTrouble } from "./service.js";

const COMMON_RATINGS = 5;
const METHODS = [
  { model: null, name: "Default", blurb: "" },
  { model: "ftm", name: "Fuzzy content (FTM)", blurb: "Zenebe and Norcio, 2009" },
  { model: "fprs", name: "Fuzzy neighbors (FPRS)", blurb: "Al-Shamri and Al-Ashwal, 2014" },
].map((method) => ({ ...method, box: el("div", { class: "picks" }), opened: new Set() }));

const isHigh = (rating) => 2 * rating > about.scale[0] + about.scale[1];
const visitor = (model) => ({ model, ratings: Object.fromEntries([...mine].map(([id, own]) => [id, own.rating])) });

export function clearPicks() {
  for (const { box, opened } of METHODS) {
    box.replaceChildren();
    opened.clear();
  }
}

export function showPicks() {
  const methods = METHODS.slice(0, $("compare").checked ? 3 : 1);
  $("columns").className = methods.length > 1 ? "several" : "";
  $("picks-title").textContent = mine.size ? "Picks for you" : about.ratings ? "Popular now" : "From the catalog";
  for (const method of methods) {
    method.column ??= el(
      "section",
      { class: "card column", "data-method": method.model ?? "default" },
      el("header", {}, el("h3", {}, method.name), el("small")),
      method.box,
    );
    const blurb = method.blurb && method.blurb + (about.sampled ? ", on a sample of the users" : "");
    method.column.querySelector("small").textContent = blurb || `fuzzrec’s ${about.model} model`;
    fill(method.box, () => picks(method));
  }
  if ($("columns").children.length !== methods.length) $("columns").replaceChildren(...methods.map((m) => m.column));
  showTrouble();
}

// Why a paper's method can make nothing of this data or of these ratings, if that is so.
function obstacle(method) {
  const ratings = [...mine.values()].map((own) => own.rating);
  if (method === "ftm") {
    if (!Object.keys(about.attributes).length) return "This method needs a catalog with attributes, such as genres.";
    if (!ratings.some(isHigh)) return `This method starts from items that you like. ${words().likeOne}`;
  }
  if (method === "fprs") {
    if (about.implicit) return "This method compares how high and low people rate, so it cannot work on likes alone.";
    if (!about.ratings) return "This method needs other people’s ratings, and this catalog has none.";
    if (mine.size < COMMON_RATINGS) {
      const more = COMMON_RATINGS - mine.size;
      return `This method compares you with people who rated at least ${COMMON_RATINGS} of the same items. Rate ${more} more.`;
    }
    if (new Set(ratings).size === 1) {
      return "Your ratings are all equal, and this method compares how ratings rise and fall. Rate some higher or lower.";
    }
  }
}

// What must be said above the served model's list, if anything.
function preface() {
  if (about.model === "popular") return "This model gives everyone the same list.";
  const blocked = obstacle(about.model);
  if (blocked) return blocked;
  if (!mine.size) return `${words().begin} Open a pick to see why it is there.`;
  if (![...mine.values()].some((own) => isHigh(own.rating))) {
    return "You have given no high rating, and low ones can only rule items out. These are what is left. Rate one that you like.";
  }
}

async function picks({ model, opened }) {
  const blocked = obstacle(model);
  if (blocked) return note(blocked);
  let { items } = await ask("recommendations", { ...visitor(model), n: 10 }).catch(async (error) => {
    if (error.status === 404) await forgetDropped();
    throw error;
  });
  if (model) items = items.filter((pick) => pick.score); // Fill-ins score 0, and are not the method's work.
  else $("status").textContent = items.length ? `The top pick is ${named(items[0])}.` : "";
  if (!items.length) {
    return note({
      ftm: "Nothing that is left resembles the items that you like.",
      fprs: `Nobody who agrees with you on ${COMMON_RATINGS} or more items has another to suggest. Rate more well-known ones.`,
    }[model] ?? "Nothing is left to recommend.");
  }
  items = await Promise.all(items.map(async (pick) => ({ ...pick, reason: await reasonFor(pick) })));
  const explain = (item) => ask("explanations", { ...visitor(model), item });
  const beneath = (pick) => el("p", { class: "seen" }, "Know it already?", rater(pick));
  const above = !model && preface();
  return [above && note(above), pickList(items, { opened, explain, beneath })];
}

// A score of 0 shows popularity only until something is rated: dislikes can push all popular items below it.
async function reasonFor(pick) {
  if (pick.score) return pick.reason;
  const { chosen } = await lookUp(pick.item).catch(() => ({})); // A list is of use even without this detail.
  if (chosen === false) return words().unchosen;
  if (mine.size) return words().unrelated;
  return pick.reason === "popular" ? words().popular : pick.reason; // With a clock, it says what sells now.
}
