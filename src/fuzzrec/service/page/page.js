// The visitor's ratings stay in this tab. Text from the catalog only ever becomes text nodes.

const $ = (id) => document.getElementById(id);
const PARTS_SHOWN = 5;
const COMMON_RATINGS = 5;
const SECONDS_OF_PATIENCE = 8;
const MORE_MATCHES = 30;
const METHODS = [
  { model: null, name: "Default", blurb: "" },
  { model: "ftm", name: "Fuzzy content (FTM)", blurb: "Zenebe and Norcio, 2009" },
  { model: "fprs", name: "Fuzzy neighbors (FPRS)", blurb: "Al-Shamri and Al-Ashwal, 2014" },
];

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

const opened = new Set();
let key = sessionStorage.getItem("key") ?? "";
let about, words, mine;

function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

// Asking the service

async function ask(path, body) {
  const sent = key;
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, so fetch refuses a key with a character beyond Latin-1 unless it is encoded.
  if (sent) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(sent))}`;
  const request = body ? { method: "POST", body: JSON.stringify(body), headers } : { headers };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.status === 401 && sent === key) askForKey();
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  const message = detail ?? `The service answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

function askForKey() {
  if (!key && !$("unlock").hidden) return; // A late refusal must not disturb the typing.
  // Only a key that is still in the form was just typed. A remembered one has merely gone out of date.
  $("refused").hidden = !key || key !== $("key").value.trim();
  key = "";
  sessionStorage.removeItem("key");
  document.querySelector("main").hidden = true;
  $("unlock").hidden = false;
  $("key").focus();
  $("key").select();
}

// Fills a box from requests. Only the latest call may finish.
async function fill(box, content) {
  const turn = (box.turn = Symbol());
  const report = (trouble) => {
    if (box.turn !== turn) return;
    box.dataset.trouble = trouble;
    showTrouble();
  };
  report("");
  box.setAttribute("aria-busy", "true");
  if (!box.firstChild) box.append(el("p", { class: "loading" }, "Loading…"));
  // The request goes on, since the first use of a method on large data does take long.
  const patience = setTimeout(report, 1000 * SECONDS_OF_PATIENCE, "The service has not answered yet.");
  let nodes;
  try {
    // Other data may be served here at any moment. Adopting it fills the boxes afresh.
    const latest = await ask("model");
    if (box.turn === turn) adopt(latest);
    if (box.turn === turn) nodes = await content();
    report("");
  } catch (error) {
    report(error.status === 401 ? "" : error.message);
    nodes = box.id !== "opening" && note("Not loaded.");
  }
  clearTimeout(patience);
  if (box.turn !== turn) return;
  box.replaceChildren(...[nodes].flat().filter(Boolean));
  box.removeAttribute("aria-busy");
}

function showTrouble() {
  const trouble = document.querySelector("[data-trouble]:not([data-trouble=''])")?.dataset.trouble ?? "";
  $("trouble").hidden = !trouble;
  $("trouble").firstChild.textContent = trouble;
}

const lookUp = (item) => ask(`items/${encodeURIComponent(item)}`);
const named = (item) => item.title ?? `Item ${item.item}`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const note = (text) => el("p", { class: "note" }, text);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const isHigh = (rating) => 2 * rating > about.scale[0] + about.scale[1];
const visitor = (model) => ({ model, ratings: Object.fromEntries([...mine].map(([id, own]) => [id, own.rating])) });

function bar(share, kind = "") {
  const filled = el("span", { class: kind });
  filled.style.width = `${100 * Math.min(Math.abs(share), 1)}%`;
  return el("span", { class: "bar", "aria-hidden": "true" }, filled);
}

// Rating

// Stars suit whole or half steps up to 5. Any other scale shows its numbers.
function look() {
  if (about.implicit) return "like";
  const [first] = about.steps;
  const regular = about.steps.every((step, place) => step === first * (place + 1)) && about.steps.at(-1) <= 5;
  return (regular && { 1: "stars", 0.5: "stars halves" }[first]) || "numbers";
}

function rater(item) {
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
  showPicks();
}

// A refit may drop an item, and the service refuses every list while a rating names it.
async function forgetDropped() {
  const known = mine;
  const check = (item) => lookUp(item).catch((error) => error.status === 404 && known.delete(item));
  if ((await Promise.all([...known.keys()].map(check))).includes(true)) changed();
}

function showMine() {
  const rows = [...mine.values()].reverse().map((own) => {
    const remove = { class: "remove", "aria-label": `Remove ${named(own)}`, onclick: () => rate(own, null) };
    const name = el("span", { class: "name" }, named(own));
    return el("li", {}, name, !about.implicit && rater(own), el("button", remove, "×"));
  });
  $("mine").replaceChildren(rows.length ? el("ul", {}, rows) : note(words.none));
  $("clear").hidden = !rows.length;
}

// Searching

async function showFound(earlier = []) {
  const query = $("search").value;
  const n = earlier.length ? MORE_MATCHES : innerWidth < 860 ? 4 : 6;
  await fill($("found"), async () => {
    const { items, total } = await ask(`items?${new URLSearchParams({ q: query, offset: earlier.length, n })}`);
    const all = [...earlier, ...items];
    if (!all.length) return note(`Nothing matches “${query}”.`);
    const rows = all.map((item) => el("li", {}, el("span", { class: "name" }, named(item), hint(item, query)), rater(item)));
    const onclick = () => showFound(query === $("search").value ? all : []);
    const more = el("button", { class: "quiet", onclick }, "Show more");
    const count = `${all.length} of ${total.toLocaleString("en")}`;
    return [el("ul", {}, rows), all.length < total && el("p", { class: "more" }, count, more)];
  });
  // The button that was pressed is gone, so the keyboard goes on from the first new match.
  if (earlier.length && document.activeElement === document.body) {
    const first = $("found").querySelectorAll("li")[earlier.length];
    first?.parentNode.scrollTo(0, first.offsetTop);
    first?.querySelector("[tabindex='0']").focus();
  }
}

// A few of an item's values. Those that hold the query come first, as they may be why it was found.
function hint(item, query) {
  const plain = (text) => text.normalize("NFD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const sets = Object.values(item.memberships).map(Object.keys);
  const matching = sets.flat().filter((value) => plain(query) && plain(value).includes(plain(query)));
  return el("small", {}, [...new Set([...matching, ...(sets[0] ?? [])])].slice(0, 3).join(", "));
}

// Picks

function showPicks() {
  const methods = METHODS.slice(0, $("compare").checked ? 3 : 1);
  $("columns").className = methods.length > 1 ? "several" : "";
  $("picks-title").textContent = mine.size ? "Picks for you" : about.ratings ? "Popular now" : "From the catalog";
  for (const method of methods) {
    method.box ??= el("div", { class: "picks" });
    method.column ??= el(
      "section",
      { class: "card column", "data-method": method.model ?? "default" },
      el("header", {}, el("h3", {}, method.name), el("small")),
      method.box,
    );
    method.column.querySelector("small").textContent = method.blurb || `fuzzrec’s ${about.model} model`;
    fill(method.box, () => picks(method.model));
  }
  if ($("columns").children.length !== methods.length) $("columns").replaceChildren(...methods.map((m) => m.column));
  showTrouble();
}

// Why a paper's method can make nothing of this data or of these ratings, if that is so.
function obstacle(method) {
  const ratings = [...mine.values()].map((own) => own.rating);
  if (method === "ftm") {
    if (!Object.keys(about.attributes).length) return "This method needs a catalog with attributes, such as genres.";
    if (!ratings.some(isHigh)) return `This method starts from items that you like. ${words.likeOne}`;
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
  if (!mine.size) return `${words.begin} Open a pick to see why it is there.`;
  if (![...mine.values()].some((own) => isHigh(own.rating))) {
    return "You have given no high rating, and low ones can only rule items out. These are what is left. Rate one that you like.";
  }
}

async function picks(model) {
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
  const reasons = await Promise.all(items.map(reasonFor));
  const above = !model && preface();
  return [above && note(above), el("ol", {}, items.map((pick, place) => el("li", {}, row(pick, reasons[place], model))))];
}

// A score of 0 shows popularity only until something is rated: dislikes can push all popular items below it.
async function reasonFor(pick) {
  if (pick.score) return sentence(pick.reason);
  const { chosen } = await lookUp(pick.item).catch(() => ({})); // A list is of use even without this detail.
  if (chosen === false) return words.unchosen;
  if (mine.size) return words.unrelated;
  return pick.reason === "popular" ? words.popular : sentence(pick.reason); // With a clock, it says what sells now.
}

function row(pick, reason, model) {
  const place = `${model} ${pick.item}`;
  const why = el("div", { class: "why" });
  const strength = { class: "strength", title: "Its score, as a share of the best score" };
  const summary = el(
    "summary",
    {},
    el("span", { class: "rank" }, pick.rank),
    el("span", { class: "name" }, el("b", {}, named(pick)), el("small", {}, reason)),
    pick.score > 0 && el("span", strength, bar(pick.confidence), `${Math.round(100 * pick.confidence)}%`),
  );
  const details = el("details", opened.has(place) ? { open: "" } : {}, summary, why);
  details.ontoggle = () => {
    if (!details.open) return void opened.delete(place);
    opened.add(place);
    fill(why, async () => explained(await ask("explanations", { ...visitor(model), item: pick.item }), reason));
  };
  return details;
}

function explained(why, reason) {
  const parts = why.parts.toSorted((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const rest = parts.length > PARTS_SHOWN + 1 ? parts.splice(PARTS_SHOWN) : [];
  parts.sort((a, b) => b.contribution - a.contribution);
  if (rest.length) {
    const contribution = rest.reduce((sum, part) => sum + part.contribution, 0);
    parts.push({ text: `${rest.length} more, each smaller`, contribution });
  }
  const widest = Math.max(...parts.map((part) => Math.abs(part.contribution)));
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(widest || 1)), 0), 8);
  const line = (text, share, number, kind) =>
    el("li", {}, el("span", {}, text), bar(share, kind), el("span", { class: "number" }, number));
  const contributions = parts.map(({ text, contribution: amount }) => {
    const number = (amount < 0 ? "−" : "+") + Math.abs(amount).toFixed(digits);
    return line(sentence(text), amount / widest, number, amount < 0 ? "against" : "");
  });
  const sets = Object.entries(why.memberships).flatMap(([attribute, grades]) => {
    const strongest = Object.entries(grades).sort((a, b) => b[1] - a[1]).slice(0, PARTS_SHOWN);
    const lines = strongest.map(([value, grade]) => line(value, grade, grade.toFixed(2), "grade"));
    return [el("h5", {}, sentence(attribute.replaceAll("_", " "))), el("ul", {}, lines)];
  });
  return [
    el(
      "div",
      { class: "contributions" },
      el("h4", {}, parts.length ? `What makes its score of ${why.score.toFixed(digits)}` : "Why it is here"),
      parts.length ? el("ul", {}, contributions) : note(`${reason}. It scores 0, and among such items the more popular come first.`),
      el("p", { class: "seen" }, "Know it already?", rater(why)),
    ),
    sets.length && el("div", { class: "memberships" }, el("h4", {}, "Its fuzzy memberships"), sets),
  ];
}

// Opening

// Takes in what the service says of itself, and starts over if that is other data or a key has just let us in.
function adopt(latest) {
  const main = document.querySelector("main");
  const gist = (told) => JSON.stringify([told?.fingerprint, told?.model, told?.steps]);
  const same = gist(about) === gist(latest) && !main.hidden;
  about = latest;
  words = about.implicit ? LIKES : RATINGS;
  const counts = [counted(about.items, "item"), counted(about.users, "user"), counted(about.ratings, words.counted)];
  $("about").textContent = counts.join(" · ");
  $("notes").textContent = about.notes.join(" ");
  if (same) return;

  const stored = JSON.parse(sessionStorage.getItem(`ratings ${about.fingerprint}`) ?? "[]");
  mine = new Map(stored.filter(([, own]) => about.scale[0] <= own.rating && own.rating <= about.scale[1]));
  opened.clear();
  sessionStorage.setItem("key", key);
  $("find-title").textContent = words.invitation;
  $("mine-title").textContent = words.own;
  main.hidden = false;
  if (!$("unlock").hidden) $("search").focus();
  $("unlock").hidden = true;
  $("unlock").reset();
  // Nothing of the earlier data may stay in view, where it could still be rated.
  for (const box of [$("found"), ...METHODS.map((method) => method.box)]) box?.replaceChildren();
  showAll();
}

function showAll() {
  showMine();
  showFound();
  showPicks();
}

const start = () => fill($("opening"), () => []);

// A press moves the rows, so the second half of a double click, or a held key, would land on another.
function ignoreRepeat(event) {
  const repeated = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (!repeated || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const type of ["click", "keydown"]) document.addEventListener(type, ignoreRepeat, { capture: true });

let typing;
$("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => showFound(), 120);
};
$("compare").onchange = showPicks;
$("retry").onclick = () => {
  start();
  if (about) showAll();
  $("picks-title").focus({ preventScroll: true });
};
$("clear").onclick = () => {
  mine.clear();
  changed();
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  start();
};
start();
