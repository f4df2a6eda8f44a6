// A user's or a visitor's list, for a goal, a cart, some words and a cap.

import { $, el, named, note, whenTyped } from "./dom.js";
import { chosenGoal, offerGoals } from "./goals.js";
import { pickList } from "./picks.js";
import { showFound } from "./search.js";
import { about, ask, fill } from "./service.js";
import { askOf } from "./user.js";

const cart = new Map();
const opened = new Set();
let user = "";

export function beginLists() {
  // Without baskets a cart still gets a list, of similar items.
  offerGoals($("goal"), [...new Set([...about.goals, "cart"])]);
  const options = about.caps.map((value) => el("option", { value }, value === "title" ? "word in titles" : value.replaceAll("_", " ")));
  $("cap-by").replaceChildren(el("option", { value: "" }, "(no cap)"), ...options);
  $("capping").hidden = !options.length;
  $("words").value = $("search").value = "";
  cart.clear();
}

export function showLists(id) {
  if (id !== user) opened.clear();
  user = id;
  $("picks-title").textContent = user ? `For ${about.words.user} ${user}` : "For a new visitor";
  showMatches();
  showPicks();
}

function showMatches() {
  const add = (item) => el("button", { class: "quiet", "aria-label": `Add ${named(item)}`, onclick: () => toggle(item, true) }, "Add");
  if ($("search").value.trim()) showFound(add);
  else fill($("found"), () => []);
}

function toggle(item, wanted) {
  if (wanted) cart.set(item.item, item);
  else cart.delete(item.item);
  $("search").value = "";
  $("search").focus(); // The button that was pressed goes away.
  showMatches();
  showPicks();
}

function showPicks() {
  const goal = chosenGoal($("goal"));
  const remove = (item) => el("button", { class: "remove", "aria-label": `Remove ${named(item)}`, onclick: () => toggle(item, false) }, "×");
  $("cart").replaceChildren(...[...cart.values()].map((item) => el("li", {}, named(item), remove(item))));
  $("carting").hidden = goal !== "cart";
  fill($("picks"), () => picks(goal));
}

// The question in the two forms that the service takes: a body for a visitor, and a query for a user.
function question(goal) {
  const [words, column] = [$("words").value.trim(), $("cap-by").value];
  const most = Math.max(Math.round($("cap").value), 1);
  const body = goal === "cart" ? { cart: [...cart.keys()] } : { goal };
  const query = new URLSearchParams(body.cart?.map((item) => ["cart", item]) ?? body);
  if (words) query.set("about", (body.about = words));
  if (column) {
    body.cap = { [column]: most };
    query.set("cap", `${column}=${most}`);
  }
  return { body, query };
}

async function picks(goal) {
  const { item, verb } = about.words;
  if (goal === "cart" && !cart.size) return note(`The cart is empty. Add a few ${item}s to see what goes with them.`);
  if (goal === "again" && !user) return note(`A new visitor has nothing to come back to. Look up a ${about.words.user}.`);
  const { body, query } = question(goal);
  const answer = await (user ? askOf(user, `recommendations?${query}`) : ask("recommendations", body));
  const explain = (item) =>
    user ? askOf(user, `explanations/${encodeURIComponent(item)}?${query}`) : ask("explanations", { ...body, item });
  const beneath = (pick) => el("p", { class: "seen" }, `Its id is ${pick.item}.`);
  const purpose = {
    next: "What they will want next.",
    overall: "What they would like at all, whenever.",
    again: `What they ${verb} before, the most due first.`,
    cart: about.goals.includes("cart")
      ? `What goes with the cart in one ${about.words.basket}.`
      : `The data has no ${about.words.basket}s to learn from, so these are ${item}s similar to the cart’s${user && " and to their own"}.`,
  }[goal];
  const { items, unknown_words: words, unknown_items: gone } = answer;
  const said = [
    items.length ? `${purpose} Each has the reason that they would read, and opens to show its whole sum.` : `No ${item} is left to list.`,
    words?.length && `No ${item} has the word “${words.join("” or “")}”.`,
    gone?.length && `The catalog no longer has ${gone.map((id) => named(cart.get(id) ?? { item: id })).join(" or ")}.`,
  ].filter(Boolean);
  $("status").textContent = items.length ? `The top pick is ${named(items[0])}.` : said[0];
  return [...said.map(note), items.length && pickList(items, { opened, explain, beneath })];
}

$("goal").onchange = $("cap-by").onchange = showPicks;
whenTyped($("cap"), showPicks);
whenTyped($("words"), showPicks);
whenTyped($("search"), showMatches);
