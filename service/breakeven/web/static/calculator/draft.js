// The one document that the calculator edits: a comparison request, as far as it has been typed.
//
// Text that is not yet a number stays in it as text. Keys that start with `$` are the page's own notes, which
// move with their object and are never sent:
//
//   $guessed  the keys whose values the page filled in. Only these may be changed without being asked.
//   $aside    what the tabs that are not shown hold.
//   $base     the stored price that this object changes. It holds only the figures that the user typed.
//   $from     the stored profile or workload that this object is an edited copy of.

import { isObject, keysOf, pruned } from "../question/paths.js";
import { collectionAt, laidOver, PRICE_KEYS, pinned } from "../question/references.js";

/** @import { Catalog } from "./catalog.js" */

const STAMPS = ["id", "version", "written_at", "written_by", "fit", "valid_from", "valid_to"];

/**
 * A record as a value of the request's own, without what the catalog stamped on it.
 * @param {Tree} record
 * @returns {Tree}
 */
export const copyOf = (record) =>
  pruned(record, (key, value, path) => value != null && !(path === key && STAMPS.includes(key)));

/**
 * @param {Tree} values
 * @returns {Tree}
 */
export const allGuessed = (values) => ({ ...values, $guessed: Object.keys(values) });

/**
 * The entries of an object that the user gave.
 * @param {unknown} owner
 * @returns {Tree}
 */
export function givenIn(owner) {
  const isGiven = (/** @type {string} */ key) =>
    !key.startsWith("$") && !Object(owner).$guessed?.includes(key);
  return isObject(owner) ? Object.fromEntries(Object.entries(owner).filter(([key]) => isGiven(key))) : {};
}

export class Draft {
  /**
   * @param {Tree} data
   * @param {Catalog} catalog
   */
  constructor(data, catalog) {
    this.data = data;
    this.catalog = catalog;
  }

  /**
   * The value at a path, which may lead through a stored record.
   * @param {string} path
   * @returns {any}
   */
  get(path) {
    let [value, walked] = [/** @type {any} */ (this.data), ""];
    for (const key of keysOf(path)) {
      value = this.#recordOr(value, walked)?.[key];
      walked = Draft.#step(walked, key);
    }
    return value ?? undefined;
  }

  /**
   * A stored record. A question that was opened from a report has it as that report did.
   * @param {string} collection
   * @param {string} reference
   */
  record(collection, reference) {
    const asSaved = pinned(collection, reference, this.data.$saved?.pins ?? []);
    return this.catalog.find(collection, asSaved) ?? this.catalog.find(collection, reference);
  }

  /**
   * The path of each item in a list.
   * @param {string} path
   */
  items(path) {
    const list = this.get(path);
    return Array.isArray(list) ? list.map((_, at) => `${path}[${at}]`) : [];
  }

  /**
   * Sets a value as the user's own, or with undefined, clears it. The catalog's records never change.
   * @param {string} path
   * @param {unknown} value
   */
  set(path, value) {
    const steps = this.#stepsTo(path);
    for (const [owner, key] of steps) Draft.#mark(owner, key, false);
    Draft.#put(steps, value);
  }

  /**
   * Sets a value as the page's guess, unless the user has given one.
   * @param {string} path
   * @param {unknown} value
   */
  guess(path, value) {
    const [owner, key] = this.#heldAt(path);
    if (typeof owner === "string" || (owner?.[key] != null && !this.isGuess(path))) return;
    if (owner?.[key] == null && value === undefined) return;
    const steps = this.#stepsTo(path);
    Draft.#mark(...steps[steps.length - 1], value !== undefined);
    Draft.#put(steps, value);
  }

  /** @param {string} path */
  isGuess(path) {
    const [owner, key] = this.#heldAt(path);
    return Boolean(owner?.$guessed?.includes(key));
  }

  /**
   * Adds an item to a list, and returns its path.
   * @param {string} path
   * @param {unknown} item
   */
  append(path, item) {
    const at = this.items(path).length;
    this.set(`${path}[${at}]`, item);
    return `${path}[${at}]`;
  }

  /** @param {string} path The path of an item in a list. */
  remove(path) {
    const steps = this.#stepsTo(path);
    const [list, at] = steps[steps.length - 1];
    list.splice(Number(at), 1);
  }

  /**
   * Puts an object's `key` aside under the name of the tab that is left, and brings back the other tab's.
   * @param {string} path
   * @param {{from: string, to: string, fresh?: unknown}} tabs `fresh` is what a tab holds at first.
   */
  switchTab(path, { from, to, fresh }) {
    const steps = this.#stepsTo(path);
    const [owner, key] = steps[steps.length - 1];
    const left = this.isGuess(path) ? undefined : owner[key];
    const { [`${key}:${to}`]: kept, ...others } = owner.$aside ?? {};
    owner.$aside = { ...others, [`${key}:${from}`]: left };
    this.set(path, kept ?? fresh);
  }

  /**
   * The object that holds a path's last key, as it stands: a reference on the way is given as it is.
   * @param {string} path
   * @returns {[any, string]}
   */
  #heldAt(path) {
    const keys = keysOf(path);
    const inner = (/** @type {any} */ owner, /** @type {string} */ key) =>
      typeof owner === "string" ? owner : owner?.[key];
    return [keys.slice(0, -1).reduce(inner, this.data), keys[keys.length - 1]];
  }

  /**
   * Each object on the way to a path, with the key to take. Those that are missing are made.
   * @param {string} path
   * @returns {[any, string][]}
   */
  #stepsTo(path) {
    const keys = keysOf(path);
    let [owner, walked] = [this.data, ""];
    return keys.map((key, at) => {
      const holder = owner;
      if (at < keys.length - 1) {
        walked = Draft.#step(walked, key);
        const held = owner[key];
        if (typeof held === "string" && PRICE_KEYS.includes(key)) owner[key] = { $base: held };
        else if (typeof held === "string") {
          const record = this.#recordOr(held, walked);
          owner[key] = { name: record?.id, ...copyOf(record ?? {}), $from: held };
        }
        owner[key] ??= /^\d+$/.test(keys[at + 1]) ? [] : {};
        owner = owner[key];
      }
      return [holder, key];
    });
  }

  /**
   * @param {any} value
   * @param {string} path
   */
  #recordOr(value, path) {
    if (typeof value === "string") return this.record(collectionAt(path) ?? "", value);
    return value?.$base ? laidOver(this.record(collectionAt(path) ?? "", value.$base), value) : value;
  }

  /**
   * @param {string} path
   * @param {string} key
   */
  static #step(path, key) {
    return /^\d+$/.test(key) ? `${path}[${key}]` : `${path}.${key}`;
  }

  /**
   * @param {Tree} owner
   * @param {string} key
   * @param {boolean} isGuess
   */
  static #mark(owner, key, isGuess) {
    if (Array.isArray(owner)) return;
    const others = (owner.$guessed ?? []).filter((/** @type {string} */ each) => each !== key);
    owner.$guessed = isGuess ? [...others, key] : others;
    if (!owner.$guessed.length) delete owner.$guessed;
  }

  /**
   * @param {[any, string][]} steps
   * @param {unknown} value
   */
  static #put(steps, value) {
    const [owner, key] = steps[steps.length - 1];
    if (value === undefined) delete owner[key];
    else owner[key] = structuredClone(value);
  }
}
