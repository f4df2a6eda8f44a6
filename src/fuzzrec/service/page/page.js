// The visitor's page: find items, rate them, and get picks.

import { $, counted, whenTyped } from "./dom.js";
import { clearPicks, showPicks } from "./methods.js";
import { clearMine, rater, recallMine, showMine, words } from "./ratings.js";
import { showFound } from "./search.js";
import { about, connect } from "./service.js";

whenTyped($("search"), () => showFound(rater));
$("compare").onchange = showPicks;
$("clear").onclick = clearMine;
document.addEventListener("rated", showPicks);

connect({
  route: "model",
  headline: () => [counted(about.items, "item"), counted(about.users, "user"), counted(about.ratings, words().counted)].join(" · "),
  begin() {
    recallMine();
    $("find-title").textContent = words().invitation;
    $("mine-title").textContent = words().own;
    // Nothing of the earlier data may stay in view, where it could still be rated.
    $("found").replaceChildren();
    clearPicks();
  },
  show() {
    showMine();
    showFound(rater);
    showPicks();
  },
});
