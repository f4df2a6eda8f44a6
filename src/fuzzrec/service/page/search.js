// Searching the catalog, from the field `search` into the box `found`.

import { $, el, more, named, note } from "./dom.js";
import { ask, fill } from "./service.js";

const MORE_MATCHES = 30;

// `control` makes what can be done with a match.
export async function showFound(control, earlier = []) {
  const query = $("search").value;
  const n = earlier.length ? MORE_MATCHES : innerWidth < 860 ? 4 : 6;
  await fill($("found"), async () => {
    const { items, total } = await ask(`items?${new URLSearchParams({ q: query, offset: earlier.length, n })}`);
    const all = [...earlier, ...items];
    if (!all.length) return note(`Nothing matches “${query}”.`);
    const rows = all.map((item) => el("li", {}, el("span", { class: "name" }, named(item), hint(item, query)), control(item)));
    const onclick = () => showFound(control, query === $("search").value ? all : []);
    return [el("ul", { class: "rows long" }, rows), more(all.length, total, onclick)];
  });
  // The button that was pressed is gone, so the keyboard goes on from the first new match.
  if (earlier.length && document.activeElement === document.body) {
    const first = $("found").querySelectorAll("li")[earlier.length];
    first?.parentNode.scrollTo(0, first.offsetTop);
    first?.querySelector("button:not([tabindex='-1'])").focus();
  }
}

// A few of an item's values. Those that hold the query come first, as they may be why it was found.
function hint(item, query) {
  const plain = (text) => text.normalize("NFD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const sets = Object.values(item.memberships).map(Object.keys);
  const matching = sets.flat().filter((value) => plain(query) && plain(value).includes(plain(query)));
  return el("small", {}, [...new Set([...matching, ...(sets[0] ?? [])])].slice(0, 3).join(", "));
}
