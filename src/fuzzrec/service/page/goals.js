// The choice of what a list is for.

import { el } from "./dom.js";

const NAMES = { next: "Next", overall: "Overall", again: "Again", cart: "Cart" };

export function offerGoals(fieldset, goals) {
  const radio = (value) => el("label", {}, el("input", { type: "radio", name: fieldset.id, value }), NAMES[value]);
  fieldset.replaceChildren(el("legend", { class: "unseen" }, "Goal"), ...goals.map(radio));
  fieldset.querySelector("input").checked = true;
}

export const chosenGoal = (fieldset) => fieldset.querySelector(":checked").value;
