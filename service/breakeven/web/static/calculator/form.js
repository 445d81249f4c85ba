// The controls. Each shows one field of the draft, and writes to that field alone.

import { html, nothing } from "/vendor/lit-html.js";
import { asTyped, fieldAt, isNumeric, readTyped } from "../question/fields.js";
import { joined } from "../question/paths.js";
import { answerCurrency, currencyAt } from "./amounts.js";

/** @import { Field } from "../question/fields.js" */
/** @import { Draft } from "./draft.js" */

/**
 * @typedef {object} Extras What a place in the form adds to a field's description.
 * @property {boolean} [required]
 * @property {boolean} [wide]
 * @property {string} [blank] The words for no value.
 * @property {Choice[]} [offers] Choices that come from the catalog or the draft.
 * @property {string} [shows] The choice on show, where it is not simply the field's value.
 * @property {(value: any) => void} [write] Does more than set the field.
 *
 * @typedef {{value: string, words: string, group?: string}} Choice
 * @typedef {Field & Extras & {path: string, paths: string[]}} Control
 * @typedef {{words: string, isCaution?: boolean}} Mark
 */

const TYPING_PAUSE_MS = 300;

export const NOT_TYPING = { path: "", text: "", read: "" };

/** Long enough for the next key, which makes the work that follows needless. */
export const pauseForTyping = () => new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));

/** @param {string} path */
export const idOf = (path) => `field-${path.replace(/\W+/g, "-")}`;

export class Form {
  /**
   * @param {Draft} draft
   * @param {(options: {isTyping: boolean}) => void} onEdit
   */
  constructor(draft, onEdit) {
    this.draft = draft;
    this.onEdit = onEdit;
    /** @type {Control[]} The controls that were last drawn. */
    this.controls = [];
    /** @type {Map<string, Mark>} What to say beside a control, by its path. */
    this.marks = new Map();
    /** The text under the cursor. It is shown as it was typed, while its field holds what it was `read` as. */
    this.typing = NOT_TYPING;
    /** The words in the search for an API's price. */
    this.priceSearch = "";
  }

  /**
   * The controls for one object of the draft, or for several that are kept alike.
   * @param {string[]} owners
   */
  part(...owners) {
    return new Part(this, owners);
  }

  /**
   * Makes an edit that is not typing.
   * @param {() => void} change
   */
  edit(change) {
    this.typing = NOT_TYPING;
    change();
    this.onEdit({ isTyping: false });
  }

  /**
   * @param {string} words
   * @param {() => void} change
   * @param {string} [name] What a screen reader calls it, where the words alone would not say enough.
   */
  button(words, change, name) {
    return html`<button type="button" aria-label=${name ?? nothing} @click=${() => this.edit(change)}>${words}</button>`;
  }

  /**
   * @param {string} owner Whose tabs they are, which tells them from others with the same label.
   * @param {string} label
   * @param {Record<string, string>} tabs
   * @param {string} chosen
   * @param {(tab: string) => void} choose
   */
  tabs(owner, label, tabs, chosen, choose) {
    const name = `${owner}: ${label}`;
    const tab = (/** @type {[string, string]} */ [value, words]) =>
      html`<label><input type="radio" name=${name} data-checked=${value === chosen}
        @change=${() => this.edit(() => choose(value))}>${words}</label>`;
    return html`<p class="caption" aria-hidden="true">${label}</p>
      <div class="tabs" role="radiogroup" aria-label=${name}>${Object.entries(tabs).map(tab)}</div>`;
  }

  /**
   * A tick box that adds or removes a part of the draft.
   * @param {string} words
   * @param {boolean} isOn
   * @param {(isOn: boolean) => void} turn
   */
  toggle(words, isOn, turn) {
    return html`<label class="check wide"><input type="checkbox" data-checked=${isOn}
      @change=${() => this.edit(() => turn(!isOn))}>${words}</label>`;
  }

  /** @param {string} path */
  markAt(path) {
    const mark = this.marks.get(path);
    return (
      mark &&
      html`<p class=${mark.isCaution ? "error mild" : "error"} id="${idOf(path)}-mark">${mark.words}</p>`
    );
  }
}

export class Part {
  /**
   * @param {Form} form
   * @param {string[]} owners
   */
  constructor(form, owners) {
    this.form = form;
    this.draft = form.draft;
    this.owners = owners;
    this.path = owners[0];
  }

  /** @param {string} key */
  at(key) {
    return new Part(this.form, this.#pathsTo(key));
  }

  /** @param {string} key */
  get(key) {
    return this.draft.get(joined(this.path, key));
  }

  /**
   * @param {string} key
   * @param {unknown} value
   */
  set(key, value) {
    for (const path of this.#pathsTo(key)) this.draft.set(path, value);
  }

  /** @param {string[]} keys */
  fields(...keys) {
    return keys.map((key) => this.field(key));
  }

  /**
   * Fields that apply only in some cases. One that has a value of its own stays, so that it can be cleared.
   * @param {boolean} applies
   * @param {string[]} keys
   */
  fieldsIf(applies, ...keys) {
    const isSet = (/** @type {string} */ key) => ![undefined, fieldAt(key).usual].includes(this.get(key));
    return keys.map((key) => (applies || isSet(key) ? this.field(key) : nothing));
  }

  /**
   * @param {string} key
   * @param {Partial<Field> & Extras} [extras]
   */
  field(key, extras = {}) {
    const paths = this.#pathsTo(key);
    /** @type {Control} */
    const control = { ...fieldAt(paths[0]), ...extras, path: paths[0], paths };
    if (control.kind === "money") control.currency = currencyAt(this.draft, control.path);
    if (
      control.currency &&
      control.currency !== answerCurrency(this.draft) &&
      !this.form.marks.has(control.path)
    )
      control.hint = `In ${control.currency}`;
    this.form.controls.push(control);
    const write = control.write ?? ((/** @type {unknown} */ value) => this.set(key, value));
    const value = this.get(key);
    if (control.kind === "flag")
      return this.form.toggle(control.label, Boolean(value ?? control.usual), write);
    const id = idOf(control.path);
    return html`<div class=${control.wide ? "field wide" : "field"}>
      <label for=${id}>${control.label}</label>
      ${control.kind === "choice" ? this.#select(control, value, write) : this.#input(control, value, write)}
      ${control.hint && html`<small id="${id}-hint">${control.hint}</small>`}
      ${this.form.markAt(control.path)}
    </div>`;
  }

  /**
   * A list of choices: a control for each, and a blank one that adds another.
   * @param {string} key
   * @param {Partial<Field> & Extras} extras
   */
  list(key, extras) {
    /** @type {string[]} */
    const values = [this.get(key) ?? []].flat();
    const store = extras.write ?? ((/** @type {unknown} */ list) => this.set(key, list));
    const label = fieldAt(joined(this.path, key)).label;
    return [...values, ""].map((shows, at) => {
      const write = (/** @type {string | undefined} */ value) => {
        const list = [...new Set(values.toSpliced(at, 1, ...(value ? [value] : [])))];
        store(list.length ? list : undefined);
      };
      const later = { label: `${label} ${at + 1}`, blank: "No other", hint: undefined };
      return this.field(at ? `${key}[${at}]` : key, {
        ...extras,
        ...(at ? later : {}),
        wide: true,
        shows,
        write,
      });
    });
  }

  /**
   * An amount, and a choice of which field it goes in, such as requests a second or a month.
   * @param {{key: string, note: string, label: string, unitLabel: string, units: Record<string, string>,
   *   required?: boolean, convert?: (amount: number, unit: string) => number | undefined}} amount `key` is the
   *   field in use, and `note` remembers it while it is blank. `convert` gives the same amount in another unit.
   */
  amountInUnits({ key, note, label, unitLabel, units, required, convert }) {
    const move = (/** @type {string} */ unit) => {
      const [amount, isGuess] = [this.get(key), this.draft.isGuess(joined(this.path, key))];
      const converted = convert && typeof amount === "number" ? convert(amount, unit) : amount;
      this.set(key, undefined);
      this.set(note, unit);
      this.set("$unconverted", isGuess || converted === amount ? undefined : amount);
      if (isGuess) this.draft.guess(joined(this.path, unit), converted);
      else this.set(unit, converted);
    };
    const write = (/** @type {unknown} */ amount) => {
      this.set(key, amount);
      this.set(note, key);
      this.set("$unconverted", undefined);
    };
    const unconverted = this.get("$unconverted");
    const keep = () =>
      this.form.button(`I meant ${asTyped(fieldAt(key), unconverted)} per ${units[key]}`, () =>
        write(unconverted),
      );
    return [
      this.field(key, { label, required, write }),
      this.field(note, {
        kind: "choice",
        label: unitLabel,
        choices: units,
        shows: key,
        usual: key,
        write: move,
      }),
      unconverted === undefined ? nothing : actions(keep()),
    ];
  }

  /**
   * @param {Control} control
   * @param {unknown} value
   * @param {(value: unknown) => void} write
   */
  #input(control, value, write) {
    const { form } = this;
    const onInput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
      const read = readTyped(control, target.value);
      write("value" in read ? read.value : target.value);
      form.typing = { path: control.path, text: target.value, read: String(this.draft.get(control.path)) };
      form.onEdit({ isTyping: true });
    };
    const isBeingTyped = form.typing.path === control.path && form.typing.read === String(value);
    // A field that is cleared may fall back on a stored figure, which is then its placeholder.
    const placeholder = asTyped(control, value) || (control.blank ?? asTyped(control, control.usual));
    // A phone's keypad for decimals has no minus sign and no space.
    const hasKeypad = isNumeric(control) && control.kind !== "numbers" && !control.path.includes("_per_year");
    return html`<input id=${idOf(control.path)} name=${control.path} type=${control.kind === "date" ? "date" : "text"}
      class=${this.draft.isGuess(control.path) ? "guess" : nothing} inputmode=${hasKeypad ? "decimal" : nothing}
      placeholder=${placeholder}
      aria-invalid=${this.#isInvalid(control)} aria-describedby=${this.#describedBy(control)}
      .value=${isBeingTyped ? form.typing.text : asTyped(control, value)} @input=${onInput}>`;
  }

  /**
   * @param {Control} control
   * @param {any} value
   * @param {(value: unknown) => void} write
   */
  #select(control, value, write) {
    const held = control.shows ?? value ?? control.usual ?? "";
    const chosen = typeof held === "object" ? (held.name ?? "Given in full") : String(held);
    /** @type {Choice[]} */
    const offers = [
      ...(control.usual ? [] : [{ value: "", words: control.blank ?? "Choose…" }]),
      ...(control.offers ??
        Object.entries(control.choices ?? {}).map(([value, words]) => ({ value, words }))),
    ];
    if (!offers.some((offer) => offer.value === chosen)) offers.push({ value: chosen, words: chosen });
    const option = (/** @type {Choice} */ offer) =>
      html`<option value=${offer.value}>${offer.words}</option>`;
    const options = [...Map.groupBy(offers, (offer) => offer.group)].map(([group, members]) =>
      group ? html`<optgroup label=${group}>${members.map(option)}</optgroup>` : members.map(option),
    );
    const onChange = (/** @type {{target: HTMLSelectElement}} */ { target: { value: picked } }) =>
      this.form.edit(() => write(picked || undefined));
    return html`<select id=${idOf(control.path)} name=${control.path} data-chosen=${chosen}
      class=${this.draft.isGuess(control.path) ? "guess" : nothing}
      aria-invalid=${this.#isInvalid(control)} aria-describedby=${this.#describedBy(control)}
      @change=${onChange}>${options}</select>`;
  }

  /** @param {Control} control */
  #isInvalid({ path }) {
    const mark = this.form.marks.get(path);
    return mark && !mark.isCaution ? "true" : nothing;
  }

  /** @param {Control} control */
  #describedBy({ path, hint }) {
    const ids = [hint && `${idOf(path)}-hint`, this.form.marks.has(path) && `${idOf(path)}-mark`];
    return ids.filter(Boolean).join(" ") || nothing;
  }

  /** @param {string} key */
  #pathsTo(key) {
    return this.owners.map((owner) => joined(owner, key));
  }
}

/**
 * Follows each drawing of the form. A select takes its value only once its options are there, and a drawing
 * does not know of a click that the draft did not take.
 * @param {HTMLElement} root
 */
export function showChoices(root) {
  for (const select of root.querySelectorAll("select")) select.value = select.dataset.chosen ?? select.value;
  for (const box of root.querySelectorAll("input")) {
    if (box.dataset.checked) box.checked = box.dataset.checked === "true";
  }
}

/** @param {unknown[]} content */
export const grid = (...content) => html`<div class="fields">${content}</div>`;

/**
 * @param {string} summary
 * @param {unknown[]} content
 */
export const fold = (summary, ...content) =>
  html`<details><summary>${summary}</summary>${grid(content)}</details>`;

/**
 * @param {string} legend
 * @param {unknown[]} content
 */
export const group = (legend, ...content) =>
  html`<fieldset class="group" tabindex="-1"><legend>${legend}</legend>${content}</fieldset>`;

/** @param {unknown[]} buttons */
export const actions = (...buttons) => html`<div class="actions wide">${buttons}</div>`;

/** @param {unknown} words */
export const remark = (words) => html`<small class="wide">${words}</small>`;
