// Which control each mistake belongs beside.

import { isNumeric } from "../question/fields.js";
import { isWithin, keysOf } from "../question/paths.js";
import { besideField } from "../question/wording.js";

/** @import { Mistake } from "../api.js" */
/** @import { Control, Form, Mark } from "./form.js" */

/**
 * What the page can tell by itself: a field that must be filled in, and text that is not a number.
 * @param {Form} form
 * @returns {Mistake[]}
 */
export function ownMistakes({ controls, draft }) {
  return controls.flatMap((control) => {
    const value = draft.get(control.path);
    if (value === undefined && control.required)
      return [{ code: "required", field: control.path, detail: "" }];
    const isUnread = typeof value === "string" && isNumeric(control);
    return isUnread ? [{ code: "wrong_type", field: control.path, detail: "" }] : [];
  });
}

/**
 * Puts each mistake beside its control, where the first to claim a control keeps it.
 * @param {Form} form
 * @param {Mistake[]} mistakes Their paths are the draft's.
 * @returns {{marks: Map<string, Mark>, unplaced: Mistake[]}}
 */
export function placed(form, mistakes) {
  const marks = new Map();
  const unplaced = [];
  for (const mistake of mistakes) {
    const control = controlFor(form.controls, mistake.field ?? "");
    const isWithinAMarkedPart = [...marks.keys()].some((path) => isWithin(path, mistake.field ?? "?"));
    if (isWithinAMarkedPart) continue;
    if (!control) unplaced.push(mistake);
    else if (!marks.has(control.path)) {
      marks.set(control.path, { words: besideField(mistake, form.draft.get(control.path), control) });
    }
  }
  return { marks, unplaced };
}

/**
 * The control for the field, or for what holds it.
 * @param {Control[]} controls
 * @param {string} field
 */
const controlFor = (controls, field) =>
  controls.find(({ paths }) => paths.includes(field)) ??
  controls.findLast(({ paths }) => paths.some((path) => isWithin(field, path)));

/**
 * The controls that a reason points to, among those of the given parts of the draft.
 * @param {Control[]} controls
 * @param {Mistake} reason Its field may be given from anywhere along the path.
 * @param {string[]} owners
 */
export function controlsBlamedBy(controls, { field }, owners) {
  const isBlamed = (/** @type {string} */ path) =>
    keysOf(path).at(-1) === keysOf(field ?? "").at(-1) && owners.some((owner) => isWithin(path, owner));
  return controls.filter(({ paths }) => paths.some(isBlamed));
}
