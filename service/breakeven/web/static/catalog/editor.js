// The form that changes a record. It holds only what the user has changed, and lays that over a stored
// version. So the other fields follow the day that is chosen, and what someone else saves meanwhile.

import { html, nothing } from "/vendor/lit-html.js";
import { listAll } from "../api.js";
import { control } from "../browsing/control.js";
import { readTyped } from "../question/fields.js";
import { keysOf } from "../question/paths.js";
import { idIn } from "../question/references.js";
import { asSentence, besideField } from "../question/wording.js";
import { controlAt, fieldsOf, LINKS, labelOf, titleOf } from "./collections.js";

/** @import { Mistake } from "../api.js" */
/** @import { Control } from "../browsing/control.js" */
/** @import { Collection } from "./collections.js" */

/** Another value of these is another kind of record. */
const FIXED = ["billing", "curve.type"];

/** Changing one of these changes no figure, so the price keeps its source. */
const LABELS = [
  "name",
  "notes",
  "provider",
  "provider_model",
  "region",
  "sku",
  "gpu_name",
  "model",
  "accelerator",
];

/** @typedef {Record<string, Record<string, string>>} LinkChoices By field, the titles of the ids that it may name. */

/**
 * @param {AbortSignal} signal
 * @returns {Promise<LinkChoices>}
 */
export async function readLinkChoices(signal) {
  const lists = Object.entries(LINKS).map(async ([field, name]) => {
    const records = await listAll(`/${name}`, {}, { signal });
    return [field, Object.fromEntries(records.map((record) => [record.id, titleOf(record)]))];
  });
  return Object.fromEntries(await Promise.all(lists));
}

export class Editor {
  /** @type {Map<string, string | boolean>} What was entered, by path. */
  entered = new Map();
  /** @type {Map<string, string>} What is wrong, by path. */
  marks = new Map();

  /**
   * @param {Collection} collection
   * @param {LinkChoices} links
   */
  constructor(collection, links) {
    this.collection = collection;
    this.links = links;
  }

  /**
   * The record with the user's changes. What cannot be read is marked.
   * @param {Tree} base
   */
  applyTo(base) {
    const record = structuredClone(base);
    const stored = fieldsOf(base);
    const currency = String(this.entered.get("currency") ?? base.currency).match(/^[A-Z]{3}$/)?.[0];
    this.marks.clear();
    for (const [path, entry] of this.entered) {
      if (!stored.has(path)) continue;
      const field = { ...controlAt(path), ...(controlAt(path).kind === "money" && { currency }) };
      const read = typeof entry === "boolean" ? { value: entry } : readTyped(field, entry);
      if ("mistake" in read) this.marks.set(path, read.mistake);
      else if (!(path in LINKS && read.value === idIn(base[path]))) put(record, path, read.value);
    }
    if (this.collection.isDated && hasNewFigures(base, record)) {
      // The old source did not publish these figures, and an import that syncs it must not withdraw them.
      if (!this.entered.has("source")) record.source = null;
      if (!this.entered.has("source_date")) record.source_date = null;
    }
    if (!record.source && this.collection.isDated && !hasNewFigures(base, record))
      record.source = base.source;
    return record;
  }

  /**
   * Marks the fields that the service refused, and gives what it said of anything else.
   * @param {Mistake[]} mistakes
   * @param {Tree} base
   * @param {Tree} sent
   */
  mark(mistakes, base, sent) {
    const [controls, values] = [this.#paths(base), fieldsOf(sent)];
    return mistakes.flatMap((mistake) => {
      const path = mistake.field ?? "";
      if (!controls.includes(path)) return [asSentence(mistake.detail)];
      this.marks.set(path, besideField(mistake, values.get(path)));
      return [];
    });
  }

  /**
   * @param {Tree} base
   * @param {string} day The first day of a price's new entry.
   */
  controls(base, day) {
    const { isDated, mainFields } = this.collection;
    const values = fieldsOf(base);
    if (isDated) values.set("valid_from", day).set("source", null).set("source_date", null);
    const paths = this.#paths(base);
    const main = (isDated ? ["valid_from", ...mainFields, "source"] : mainFields).filter((path) =>
      paths.includes(path),
    );
    // A tier's rates do not follow the base rates, so they stay in view.
    main.push(
      ...paths.filter((path) => /^tiers.*\.(above_input_tokens|(in|out)put_per_million)$/.test(path)),
    );
    const one = (/** @type {string} */ path) => {
      const value = path in LINKS ? idIn(values.get(path)) : values.get(path);
      const field = this.#field(path, value);
      const entry = this.entered.get(path);
      return control(path, field, entry ?? value, this.marks.get(path));
    };
    const others = paths.filter((path) => !main.includes(path));
    return html`<div class="fields">${main.map(one)}</div>
      ${others.length ? html`<details><summary>The other fields</summary><div class="fields">${others.map(one)}</div></details>` : nothing}`;
  }

  /** @param {Tree} base */
  #paths(base) {
    return [...fieldsOf(base).keys()].filter((path) => !FIXED.includes(path));
  }

  /**
   * @param {string} path
   * @param {any} value
   * @returns {Control}
   */
  #field(path, value) {
    const field = { ...controlAt(path), label: labelOf(path) };
    if (path === "source" && this.collection.isDated)
      return { ...field, hint: "Where the new figures come from." };
    return path in LINKS
      ? { ...field, choices: { ...(value && { [value]: value }), ...this.links[path] } }
      : field;
  }
}

/**
 * @param {Tree} base
 * @param {Tree} record
 */
function hasNewFigures(base, record) {
  const now = fieldsOf(record);
  return [...fieldsOf(base)].some(
    ([path, value]) =>
      !LABELS.includes(path) && !/^(source|valid_)/.test(path) && value !== (now.get(path) ?? null),
  );
}

/**
 * A field with no value is left out of the JSON, so that the service takes its default or asks for it.
 * @param {Tree} record
 * @param {string} path
 * @param {unknown} value
 */
function put(record, path, value) {
  const keys = [...keysOf(path)];
  const last = String(keys.pop());
  keys.reduce((owner, key) => owner[key], record)[last] = value;
}
