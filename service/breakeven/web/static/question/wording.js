// What the pages say of a mistake. A range or a type is told in the units of the control that holds it, and
// anything else in the service's own words.

import { capitalized } from "/static/format.js";
import { fieldAt, inWords, isNumeric, readTyped } from "./fields.js";

/** @import { Mistake } from "../api.js" */
/** @import { Field } from "./fields.js" */

/** @param {string} words */
export const asSentence = (words) => capitalized(/[.?!]$/.test(words) ? words : `${words}.`);

/**
 * What to say beside the control that holds `value`.
 * @param {Mistake} mistake
 * @param {unknown} value
 * @param {Field} [field] The control's own description, if it knows more than the mistake's path tells.
 */
export function besideField(
  { code, detail, field: path, minimum, maximum },
  value,
  field = fieldAt(path ?? ""),
) {
  if (typeof value === "string" && isNumeric(field)) {
    const read = readTyped(field, value);
    if ("mistake" in read) return read.mistake;
  }
  if (field.kind === "numbers" && Array.isArray(value) && ![24, 168].includes(value.length)) {
    return `Give 24 or 168 numbers. Here there are ${value.length}.`;
  }
  const unit = field.kind === "percent" ? "%" : "";
  const isTooHigh = maximum != null && (minimum == null || Number(value) > maximum);
  switch (code) {
    case "required":
      return field.kind === "choice" ? "Choose one." : "Fill this in.";
    case "out_of_range":
      if (isTooHigh) return `This can be at most ${inWords(field, maximum)}${unit}.`;
      if (value === 0 && Number(minimum) < 1) return "This must be more than 0.";
      return `This must be at least ${inWords(field, minimum)}${unit}.`;
    case "wrong_type":
      return typeof value === "number" ? "Type a whole number." : "This cannot be read. Type it again.";
    case "wrong_length":
      return maximum == null ? "Fill this in." : `This is too long: the most is ${maximum}.`;
    case "wrong_format":
    case "not_a_choice":
      return field.kind === "choice" ? "Choose one from the list." : "This cannot be read. Type it again.";
    case "malformed_id":
    case "unknown_id":
      return `The catalog has no “${value}” for this day. Choose another.`;
    default:
      return asSentence(detail);
  }
}

/**
 * The service numbers the files that it is sent, and does not know their names.
 * @param {string} words
 * @param {File[]} files
 */
export function aboutFiles(words, files) {
  if (files.length === 1) return `“${files[0].name}”: ${words}`;
  return words.replace(/\bfile (\d+)\b/gi, (whole, number) =>
    files[number - 1] ? `“${files[number - 1].name}”` : whole,
  );
}
