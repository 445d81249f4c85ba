// A form as the page's state: its values, its copy in the URL, and the errors shown beside its fields.
//
// data-when="name=a,b" shows a fieldset only for those values of a control.
// data-field lists the paths in a request that a control fills. data-ask is what to say when it is empty.

import { Problem } from "./api.js";
import { el } from "./dom.js";
import { capitalized } from "./format.js";

const NUMERAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** The values that are in use. A hidden fieldset is also disabled, so its controls are left out. */
export const valuesOf = (form) => new FormData(form);

export const textIn = (values, name) => values.get(name)?.trim() || undefined;

/** What is not a number stays text, for the service to refuse: dropping it would change the question. */
export const parseNumber = (text) =>
  NUMERAL.test(text) && Number.isFinite(Number(text)) ? Number(text) : text;

export const numberIn = (values, name) => parseNumber(textIn(values, name));

/** A percentage, as a fraction. */
export function shareIn(values, name) {
  const percentage = numberIn(values, name);
  return typeof percentage === "number" ? Number((percentage / 100).toPrecision(12)) : percentage;
}

export function showWhatApplies(form) {
  for (const group of form.querySelectorAll("[data-when]")) {
    const [name, wanted] = group.dataset.when.split("=");
    group.hidden = group.disabled = !wanted.split(",").includes(valuesOf(form).get(name));
  }
}

/** An id that a list lacks is added to it, so that the service says what is wrong with it. */
export function setValue(form, name, value) {
  const control = form.elements[name];
  const text = String(value ?? "");
  if (control.type === "checkbox") {
    control.checked = text !== "";
    return;
  }
  if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === text)) {
    control.add(new Option(text, text));
  }
  control.value = text;
}

/** A blank is written only where the page does not start blank. */
export function toFragment(form) {
  const kept = [...valuesOf(form)].filter(
    ([name, value]) => value !== "" || form.elements[name].defaultValue,
  );
  return `#${new URLSearchParams(kept)}`;
}

export function restore(form, parameters) {
  for (const [name, value] of parameters) {
    if (form.querySelector(`[name="${CSS.escape(name)}"]`)) setValue(form, name, value);
  }
}

export function requireFilled(form) {
  const blank = [...form.querySelectorAll("[required]:enabled")].find((control) => !control.value.trim());
  if (blank) throw Object.assign(new Problem({ detail: blank.dataset.ask ?? "Fill this in." }), { blank });
}

/** Returns the control that the problem is now shown beside, or null if it is about none of them. */
export function showBesideField(form, problem) {
  const control = problem.blank ?? controlFor(form, problem.field);
  if (!control) return null;
  const message = el("p", { class: "error", id: `${control.id}-error` }, wordsFor(control, problem));
  control.closest(".field").append(message);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", message.id);
  control.closest("details")?.setAttribute("open", "");
  return control;
}

export function clearErrors(form) {
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    document.getElementById(`${control.id}-error`).remove();
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

/** The control with the longest path that leads to the field. Both requests name their parts alike. */
function controlFor(form, field) {
  const path = `${field}.`
    .replace(/\[\d+\]/g, "")
    .replace(/^self_hosted\./, "")
    .replace(/^workloads/, "workload");
  const matches = [...form.querySelectorAll("[data-field]:enabled")]
    .flatMap((control) => control.dataset.field.split(" ").map((own) => ({ control, own })))
    .filter(({ own }) => path.startsWith(`${own}.`));
  return matches.sort((one, other) => other.own.length - one.own.length)[0]?.control ?? null;
}

function wordsFor(control, { cure, field, message }) {
  const text = control.value.trim();
  if (control.inputMode === "decimal" && text && typeof parseNumber(text) === "string") {
    return "Type a plain number, such as 1000 or 2.5.";
  }
  const isOwn = !field || control.dataset.field.split(/[ .]/).includes(field.split(".").at(-1));
  const unit = "percent" in control.dataset && /\d/.test(cure) ? ", as a fraction in which 1 is 100%" : "";
  return isOwn ? capitalized(cure) + unit : message;
}
