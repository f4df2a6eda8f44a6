// Looking a user up, and their history and taste.

import { $, barred, counted, day, el, heading, more, named, note, sentence, signed } from "./dom.js";
import { about, ask, fill } from "./service.js";

const EVENTS_SHOWN = 30;
const LONGEST_HISTORY = 1000;
const VALUES_SHOWN = 5;
const DONE = new Map(Object.entries({ view: "viewed", cart: "carted", buy: "bought", return: "returned", dislike: "disliked" }));

const address = (user) => `#lists/${encodeURIComponent(user)}`;

export function askOf(user, route) {
  // A browser takes these for steps in the path, however they are escaped.
  if (/^\.\.?$/.test(user)) throw Object.assign(new Error("No address can hold this id."), { status: 422 });
  return ask(`users/${encodeURIComponent(user)}/${route}`);
}

$("look-up").onsubmit = (event) => {
  event.preventDefault();
  const wanted = address($("user").value.trim());
  // Looking the same person up again shows what they have done meanwhile.
  if (location.hash === wanted) dispatchEvent(new Event("hashchange"));
  else location.hash = wanted;
};

export function showUser(user) {
  $("user").value = user;
  if (!$("examples").querySelector("a")) fill($("examples"), examples);
  const nobody = (what) => note(`Look up a ${about.words.user} to see ${what}.`);
  fill($("history"), () => (user ? history(user, EVENTS_SHOWN) : nobody(`what they ${about.words.verb}`)));
  fill($("taste"), () => (user ? taste(user) : nobody("what sets them apart")));
}

async function examples() {
  const { items } = await ask("console/users");
  const link = (user, name, detail) => el("li", {}, el("a", { href: address(user) }, name, el("small", {}, detail)));
  const links = items.map(({ user, why, items }) => link(user, user, `${sentence(why)}, ${counted(items, about.words.item).replace(" ", "\xa0")}`));
  return el("ul", { class: "chips", "aria-label": "Examples" }, links, link("", "New visitor", "No history"));
}

async function history(user, n) {
  const { items, total } = await askOf(user, `events?n=${n}`);
  if (!total) return note(`Nothing is known of the ${about.words.user} “${user}”, who gets what any new visitor does.`);
  const occasions = items.map(occasion);
  const rows = items.map((event, at) => {
    const first = occasions[at] && occasions[at] !== occasions[at - 1];
    const live = event.live && el("span", { class: "badge", title: "It counts for them, and for others after a refit" }, "live");
    const name = el("span", { class: "name" }, named(event));
    return el("li", {}, first && el("h3", {}, occasions[at]), name, live, el("span", { class: "number" }, deed(event)));
  });
  const onclick = async () => {
    await fill($("history"), () => history(user, Math.min(4 * n, LONGEST_HISTORY)));
    const list = $("history").querySelector("ul");
    list?.focus({ preventScroll: true });
    list?.scrollTo(0, list.children[n]?.offsetTop);
  };
  const list = el("ul", { class: "long", tabindex: 0, "aria-label": "Their history, the latest first" }, rows);
  return [list, more(items.length, total, n < LONGEST_HISTORY && onclick)];
}

// Small times are counters, and no dates.
function occasion({ time, basket }) {
  return [time > 1e8 && time < 1e11 && day(time), basket !== null && `${about.words.basket} ${basket}`].filter(Boolean).join(" · ");
}

function deed({ event: kind, rating, count }) {
  const event = DONE.get(kind) ?? kind;
  if (!about.implicit) return rating === null ? (event ?? "not rated") : `${+rating.toPrecision(6)} of ${about.scale[1]}`;
  const done = count < 0 ? "returned" : (event ?? (rating === 0 ? "disliked" : about.words.plain));
  return count === null || (event && count === 1) ? done : `${done} ${Math.abs(count).toLocaleString("en")}`;
}

async function taste(user) {
  if (!Object.keys(about.attributes).length) return note("A taste needs a catalog with attributes, such as categories.");
  const { items } = await askOf(user, `taste?n=${VALUES_SHOWN}`);
  if (!items.length) return note("Nothing sets them apart yet.");
  const lists = [...Map.groupBy(items, (leaning) => leaning.attribute)].flatMap(([attribute, leanings]) => [
    el("h3", {}, attribute === "title" ? "Words in titles" : heading(attribute)),
    el("ul", {}, leanings.map(({ value, degree }) => barred(value, degree, signed(degree, 2)))),
  ]);
  return [el("small", {}, `Beside other ${about.words.user}s, from −1 to +1.`), ...lists];
}
