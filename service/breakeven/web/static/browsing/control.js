// One labelled control. Its value is only a default, so drawing it again never disturbs what is being typed.

import { html, nothing } from "/vendor/lit-html.js";
import { asTyped, isNumeric } from "../question/fields.js";

/** @import { Field } from "../question/fields.js" */
/** @typedef {Field & {isLong?: boolean}} Control */

/**
 * @param {string} name
 * @param {Control} field
 * @param {unknown} value What it shows until the user changes it.
 * @param {string} [mistake]
 */
export function control(name, field, value, mistake) {
  const id = `field-${name}`;
  if (field.kind === "flag") {
    return html`<label class="check wide"><input type="checkbox" name=${name} ?checked=${Boolean(value)}>${field.label}</label>`;
  }
  const remark = mistake ?? field.hint;
  const described = remark ? `${id}-${mistake ? "mark" : "hint"}` : nothing;
  const invalid = mistake ? "true" : nothing;
  const text = asTyped(field, value);
  const options = Object.entries(field.choices ?? {}).map(
    ([key, words]) => html`<option value=${key} ?selected=${key === text}>${words}</option>`,
  );
  const select = () =>
    html`<select id=${id} name=${name} aria-describedby=${described} aria-invalid=${invalid}>
      <option value="" ?selected=${!text}>${field.blank ?? "Not set"}</option>${options}
    </select>`;
  const lines = () =>
    html`<textarea id=${id} name=${name} rows="3" aria-describedby=${described} aria-invalid=${invalid} .defaultValue=${text}></textarea>`;
  const line = () =>
    html`<input id=${id} name=${name} type=${field.kind === "date" ? "date" : "text"} value=${text}
      max=${field.kind === "date" ? "9999-12-31" : nothing} inputmode=${isNumeric(field) ? "decimal" : nothing}
      aria-describedby=${described} aria-invalid=${invalid}>`;
  return html`<div class="field ${field.isLong ? "wide" : ""}">
    <label for=${id}>${field.label}</label>
    ${field.choices ? select() : field.isLong ? lines() : line()}
    ${remark ? html`<p id=${described} class=${mistake ? "error" : "note"}>${remark}</p>` : nothing}
  </div>`;
}

/**
 * The name of the control that an event came from, and what it now holds.
 * @param {Event} event
 * @returns {[string, string | boolean]}
 */
export function enteredIn(event) {
  const { name, type, checked, value } = /** @type {HTMLInputElement} */ (event.target);
  return [name, type === "checkbox" ? checked : value];
}

/**
 * A form's handler that keeps the browser from sending the form itself.
 * @param {(form: HTMLFormElement) => unknown} action
 */
export const onSubmit = (action) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  action(/** @type {HTMLFormElement} */ (event.target));
};
