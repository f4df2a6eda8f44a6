// Asking the service: its key, waiting for it, and saying so when it fails.

import { $, el, note } from "./dom.js";

const SECONDS_OF_PATIENCE = 8;
const main = document.querySelector("main");

let key = sessionStorage.getItem("key") ?? "";
let page;

// What the service last said of itself.
export let about;

// Opens a page, which gives: the `route` that describes the service, a `headline` made of that,
// `begin` to start over on new data, and `show` to fill all its boxes.
export function connect(opening) {
  page = opening;
  const start = () => fill($("opening"), () => []);
  const onclick = () => {
    start();
    if (about) page.show();
    main.focus({ preventScroll: true });
  };
  const onsubmit = (event) => {
    event.preventDefault();
    key = $("key").value.trim();
    start();
  };
  const retry = el("button", { class: "quiet", onclick }, "Try again");
  main.before(
    el("p", { id: "trouble", class: "error", hidden: "" }, el("span", { role: "alert" }), " ", retry),
    el(
      "form",
      { id: "unlock", class: "card", hidden: "", onsubmit },
      el("h2", {}, "This service needs its API key"),
      el("label", { for: "key" }, "API key"),
      el("input", { id: "key", class: "field", type: "password", autocomplete: "off", required: "" }),
      el("button", { class: "primary" }, "Continue"),
      el("p", { id: "refused", class: "error", role: "alert", hidden: "" }, "That key was not accepted."),
    ),
    el("div", { id: "opening" }),
  );
  start();
}

export async function ask(path, body) {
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
  main.hidden = true;
  $("unlock").hidden = false;
  $("key").focus();
  $("key").select();
}

// Fills a box from requests. Only the latest call may finish.
export async function fill(box, content) {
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
    const latest = await ask(page.route);
    if (box.turn === turn) adopt(latest);
    if (box.turn === turn) nodes = await content();
    report("");
  } catch (error) {
    // A question that was refused has had its answer, and trying again would not change it.
    report([401, 422].includes(error.status) ? "" : error.message);
    nodes = box.id !== "opening" && note(error.status === 422 ? error.message : "Not loaded.");
  }
  clearTimeout(patience);
  if (box.turn !== turn) return;
  box.replaceChildren(...[nodes].flat().filter(Boolean));
  box.removeAttribute("aria-busy");
}

export function showTrouble() {
  const trouble = document.querySelector("[data-trouble]:not([data-trouble=''], [hidden] *)")?.dataset.trouble ?? "";
  $("trouble").hidden = !trouble;
  $("trouble").firstChild.textContent = trouble;
}

// Takes in what the service says of itself, and starts over if that is other data or a key has just let us in.
function adopt(latest) {
  const gist = (told) => JSON.stringify([told?.fingerprint, told?.model, told?.steps, told?.goals]);
  const same = gist(about) === gist(latest) && !main.hidden;
  about = latest;
  $("about").textContent = page.headline();
  $("notes").textContent = about.notes.join(" ");
  if (same) return;

  sessionStorage.setItem("key", key);
  main.hidden = false;
  if (!$("unlock").hidden) main.querySelector("a, input").focus();
  $("unlock").hidden = true;
  $("unlock").reset();
  page.begin();
  page.show();
}
