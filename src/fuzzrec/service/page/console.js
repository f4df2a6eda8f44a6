// The owner's console. The address says what is shown: #lists/ID, #rules or #health.

import { $, counted, sentence } from "./dom.js";
import { showHealth } from "./health.js";
import { beginLists, showLists } from "./lists.js";
import { beginRules, showRules } from "./rules.js";
import { about, connect, showTrouble } from "./service.js";
import { showUser } from "./user.js";

const VIEWS = {
  lists(user) {
    $("lists-link").hash = location.hash || "lists"; // Coming back from another view finds the same person.
    showUser(user);
    showLists(user);
  },
  rules: showRules,
  health: showHealth,
};

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // It was typed into the address, with a bare %.
  }
}

function show() {
  const [, asked, user] = location.hash.match(/^#?([^/]*)\/?(.*)/);
  const view = Object.hasOwn(VIEWS, asked) ? asked : "lists";
  Object.keys(VIEWS).forEach((name, place) => {
    $(`${name}-view`).hidden = name !== view;
    document.querySelectorAll("nav a")[place].setAttribute("aria-current", name === view && "page");
  });
  VIEWS[view](decoded(user));
  showTrouble();
}

onhashchange = () => about && show();

connect({
  route: "console/about",
  headline() {
    const { words, items, users, events } = about;
    return [counted(items, words.item), counted(users, words.user), counted(events, words.event)].join(" · ");
  },
  begin() {
    $("lists-link").textContent = `${sentence(about.words.user)}s`;
    $("user-label").textContent = `Look up a ${about.words.user}`;
    for (const box of ["examples", "picks", "history", "taste", "rules", "health"]) $(box).replaceChildren();
    beginLists();
    beginRules();
  },
  show,
});
