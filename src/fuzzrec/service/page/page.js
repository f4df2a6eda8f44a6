// The visitor's ratings stay in this tab. Text from the catalog only ever becomes text nodes.

const $ = (id) => document.getElementById(id);
const PARTS_SHOWN = 5;
const COMMON_RATINGS = 5;
const METHODS = [
  { model: null, name: "Default", blurb: "" },
  { model: "ftm", name: "Fuzzy content (FTM)", blurb: "Zenebe and Norcio, 2009" },
  { model: "fprs", name: "Fuzzy neighbors (FPRS)", blurb: "Al-Shamri and Al-Ashwal, 2014" },
];

const mine = new Map(JSON.parse(sessionStorage.ratings ?? "[]"));
const opened = new Set();
let about;

function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.key) headers.Authorization = `Bearer ${sessionStorage.key}`;
  const request = body ? { method: "POST", body: JSON.stringify(body), headers } : { headers };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const message = answer.detail ?? `The service answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

// Fills a box from a request, with loading and error states. Only the latest call may finish.
async function fill(box, content) {
  const turn = (box.turn = Symbol());
  box.setAttribute("aria-busy", "true");
  if (!box.firstChild || box.querySelector(":scope > .error")) {
    box.replaceChildren(el("p", { class: "loading" }, "Loading…"));
  }
  const nodes = await content().catch((error) => {
    const retry = el("button", { class: "quiet", onclick: () => fill(box, content) }, "Try again");
    return el("p", { class: "error", role: "alert" }, error.message, " ", retry);
  });
  if (box.turn !== turn) return;
  box.replaceChildren(...[nodes].flat().filter(Boolean));
  box.removeAttribute("aria-busy");
}

const named = (item) => item.title ?? `Item ${item.item}`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const note = (text) => el("p", { class: "note" }, text);
const visitor = (model) => ({ model, ratings: Object.fromEntries([...mine].map(([id, own]) => [id, own.rating])) });

function bar(share, kind = "") {
  const filled = el("span", { class: kind });
  filled.style.width = `${100 * Math.min(Math.abs(share), 1)}%`;
  return el("span", { class: "bar", "aria-hidden": "true" }, filled);
}

// Rating

function steps() {
  const [low, high] = about.scale;
  if (about.implicit) return [high];
  return low > 0 && low <= 1 && high % 5 === 0
    ? [1, 2, 3, 4, 5].map((step) => (step * high) / 5)
    : [0, 1, 2, 3].map((step) => low + (step * (high - low)) / 4).concat(high);
}

function stars(item) {
  const buttons = steps().map((rating) => {
    const label = about.implicit ? "Like" : `${+rating.toFixed(2)} of ${about.scale[1]}`;
    const onclick = () => rate(item, mine.get(item.item)?.rating === rating ? null : rating);
    return el("button", { "aria-label": label, title: label, value: rating, onclick });
  });
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
  };
  const properties = { class: "stars", role: "toolbar", "aria-label": `Rate ${named(item)}`, onkeydown };
  return paint(el("span", { ...properties, "data-item": item.item }, buttons));
}

function paint(group) {
  const rating = mine.get(group.dataset.item)?.rating;
  for (const button of group.children) {
    const chosen = +button.value === rating;
    button.classList.toggle("lit", +button.value <= rating);
    button.setAttribute("aria-pressed", chosen);
    button.tabIndex = chosen || (rating === undefined && !button.previousSibling) ? 0 : -1;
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
  sessionStorage.ratings = JSON.stringify([...mine]);
  showMine();
  document.querySelectorAll(".stars").forEach(paint);
  // The keyboard must not lose its place when the control that it was on goes away.
  if (focused.closest("#columns")) $("picks-title").focus({ preventScroll: true });
  else if (!focused.isConnected || focused.hidden) {
    const same = $("mine").querySelector(`[data-item="${CSS.escape(focused.parentNode.dataset.item)}"] [tabindex="0"]`);
    (same ?? $("mine").querySelector(".remove") ?? $("picks-title")).focus({ preventScroll: true });
  }
  showPicks();
}

function showMine() {
  const rows = [...mine.values()].reverse().map((own) => {
    const remove = { class: "remove", "aria-label": `Remove ${named(own)}`, onclick: () => rate(own, null) };
    return el("li", {}, el("span", { class: "name" }, named(own)), stars(own), el("button", remove, "×"));
  });
  $("mine").replaceChildren(rows.length ? el("ul", {}, rows) : note("None yet. What you rate here stays in this tab."));
  $("clear").hidden = !rows.length;
}

function showFound() {
  const query = $("search").value;
  return fill($("found"), async () => {
    const { items } = await ask(`items?${new URLSearchParams({ q: query, n: innerWidth < 860 ? 4 : 6 })}`);
    const rows = items.map((item) => {
      const values = Object.keys(Object.values(item.memberships)[0] ?? {});
      const hint = el("small", {}, values.slice(0, 3).join(", "));
      return el("li", {}, el("span", { class: "name" }, named(item), hint), stars(item));
    });
    return rows.length ? el("ul", {}, rows) : note(`No title matches “${query}”.`);
  });
}

// Picks

function showPicks() {
  const methods = METHODS.slice(0, $("compare").checked ? 3 : 1);
  $("columns").className = methods.length > 1 ? "several" : "";
  $("picks-title").textContent = mine.size ? "Picks for you" : "Popular now";
  for (const method of methods) {
    method.box ??= el("div", { class: "picks" });
    method.column ??= el(
      "section",
      { class: "card column", "data-method": method.model ?? "default" },
      el("header", {}, el("h3", {}, method.name), el("small", {}, method.blurb || `fuzzrec’s ${about.model} model`)),
      method.box,
    );
    fill(method.box, () => picks(method.model));
  }
  if ($("columns").children.length !== methods.length) $("columns").replaceChildren(...methods.map((m) => m.column));
}

async function picks(model) {
  if (model === "ftm" && !Object.keys(about.attributes).length) {
    return note("This method needs a catalog with attributes, such as genres.");
  }
  if (model === "fprs" && mine.size < COMMON_RATINGS) {
    const more = COMMON_RATINGS - mine.size;
    return note(`This method compares you with people who rated at least ${COMMON_RATINGS} of the same items. Rate ${more} more.`);
  }
  let { items } = await ask("recommendations", { ...visitor(model), n: 10 });
  if (model) items = items.filter((pick) => pick.source !== "popular"); // Fill-ins are not the method's work.
  else $("status").textContent = items.length ? `The top pick is ${named(items[0])}.` : "";
  if (!items.length) {
    return note({
      ftm: "This method starts from items that you like. Give one a high rating.",
      fprs: `Nobody with similar taste has rated ${COMMON_RATINGS} of the same items. Rate more well-known ones, some high and some low.`,
    }[model] ?? "Nothing is left to recommend.");
  }
  return [
    !mine.size && note("Rate anything, and this list becomes yours. Open a pick to see why it is there."),
    el("ol", {}, items.map((pick) => el("li", {}, row(pick, model)))),
  ];
}

function row(pick, model) {
  const key = `${model} ${pick.item}`;
  const why = el("div", { class: "why" });
  const popular = pick.source === "popular";
  const reason = popular && !mine.size ? "Widely liked" : sentence(pick.reason);
  const strength = { class: "strength", title: "Its score, as a share of the best score" };
  const summary = el(
    "summary",
    {},
    el("span", { class: "rank" }, pick.rank),
    el("span", { class: "name", title: `${named(pick)}\n${reason}` }, el("b", {}, named(pick)), el("small", {}, reason)),
    popular
      ? el("span", { class: "tag" }, "popular")
      : el("span", strength, bar(pick.confidence), `${Math.round(100 * pick.confidence)}%`),
  );
  const details = el("details", opened.has(key) ? { open: "" } : {}, summary, why);
  details.ontoggle = () => {
    if (!details.open) return void opened.delete(key);
    opened.add(key);
    fill(why, async () => explained(await ask("explanations", { ...visitor(model), item: pick.item })));
  };
  return details;
}

function explained(why) {
  const parts = why.parts.toSorted((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const rest = parts.splice(PARTS_SHOWN);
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
      parts.length ? el("ul", {}, contributions) : note("Nothing you rated points to it, so its popularity places it."),
      el("p", { class: "seen" }, "Know it already?", stars(why)),
    ),
    sets.length && el("div", { class: "memberships" }, el("h4", {}, "Its fuzzy memberships"), sets),
  ];
}

// Opening

function start() {
  return fill($("opening"), async () => {
    try {
      about = await ask("model");
    } catch (error) {
      if (error.status !== 401) throw error;
      $("unlock").hidden = false;
      $("refused").hidden = !sessionStorage.key;
      $("key").select();
      return [];
    }
    $("unlock").hidden = true;
    document.querySelector("main").hidden = false;
    const counts = ["items", "users", "ratings"].map((name) => `${about[name].toLocaleString("en")} ${name}`);
    $("about").textContent = counts.join(" · ");
    $("notes").textContent = about.notes.join(" ");
    showMine();
    showFound();
    showPicks();
    return [];
  });
}

let typing;
$("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(showFound, 120);
};
$("compare").onchange = showPicks;
$("clear").onclick = () => {
  mine.clear();
  changed();
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.key = $("key").value.trim();
  start();
};
start();
