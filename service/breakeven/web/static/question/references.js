// The places in a request that may name a stored record instead of giving it.

import { isObject, keysOf, leaves, pruned, withoutIndexes } from "./paths.js";

/** @type {Record<string, string>} */
const COLLECTIONS = {
  workloads: "workloads",
  "workloads.current_price": "hosted-prices",
  "self_hosted.profile": "profiles",
  "self_hosted.hardware": "hardware-prices",
  "self_hosted.peak_hardware": "hardware-prices",
  "hosted.price": "hosted-prices",
};

/** The fields of an option that hold a price. Each may have a `…_overrides` beside it. */
export const PRICE_KEYS = ["price", "hardware", "peak_hardware"];

/**
 * A record with some of its figures replaced.
 * @param {Tree | undefined} record
 * @param {Tree | null | undefined} overrides
 * @returns {Tree}
 */
export function laidOver(record, overrides) {
  const given = Object.entries(pruned(overrides ?? {}, (_, value) => value != null));
  const laid = given.map(([key, value]) => [key, isObject(value) ? laidOver(record?.[key], value) : value]);
  return { ...record, ...Object.fromEntries(laid) };
}

/**
 * Lays each price's overrides over it, in a request whose references have been replaced by their records.
 * @param {Tree} request
 * @returns {Tree}
 */
export function withOverrides(request) {
  const whole = structuredClone(request);
  for (const option of [...(whole.self_hosted ?? []), ...(whole.hosted ?? [])]) {
    for (const key of PRICE_KEYS.filter((each) => isObject(option[each]))) {
      option[key] = laidOver(option[key], option[`${key}_overrides`]);
      delete option[`${key}_overrides`];
    }
  }
  return whole;
}

/**
 * The collection whose records may be named at `path`, if there is one.
 * @param {string} path
 * @returns {string | undefined}
 */
export const collectionAt = (path) => COLLECTIONS[keysOf(withoutIndexes(path)).join(".")];

/**
 * The id in `id` or `id@version`. A value that is given in full has none.
 * @param {unknown} reference
 */
export const idIn = (reference) => (typeof reference === "string" ? reference.split("@")[0] : undefined);

/**
 * @param {Tree} request
 * @returns {{path: string, collection: string, reference: string}[]}
 */
export function referencesIn(request) {
  return leaves(request)
    .flatMap(([path, value]) =>
      Array.isArray(value) ? value.map((id, at) => [`${path}[${at}]`, id]) : [[path, value]],
    )
    .flatMap(([path, reference]) => {
      const collection = collectionAt(path);
      return collection && typeof reference === "string" ? [{ path, collection, reference }] : [];
    });
}

/**
 * The reference with the version that a saved scenario used.
 * @param {string} collection
 * @param {string} reference
 * @param {Api["RecordVersion"][]} pins
 */
export function pinned(collection, reference, pins) {
  const pin = pins.find((each) => each.collection === collection && each.id === reference);
  return pin ? `${pin.id}@${pin.version}` : reference;
}
