// The draft in the page's address, so that it survives a reload and can be shared.
//
//   #q=JSON           a draft
//   #scenario=ID      a saved scenario, opened for editing

import { Problem, readScenario } from "../api.js";
import { knownField } from "../question/fields.js";
import { isObject, pruned } from "../question/paths.js";
import { laidOver, PRICE_KEYS } from "../question/references.js";
import { example } from "./guesses.js";
import { scopeOf } from "./saved.js";

/** @import { CallOptions } from "../api.js" */
/** @import { Catalog } from "./catalog.js" */

const STORAGE_NAME = "breakeven-draft";

/** What is not on show stays in this tab: whoever gets the link has no business with it. */
const UNSHARED = ["$aside", "$setups", "$replaced"];

/** @param {Tree} data */
export function remember(data) {
  const shared = pruned(data, (key) => !UNSHARED.includes(key));
  const fragment = `#${new URLSearchParams({ q: JSON.stringify(shared) })}`;
  history.replaceState(null, "", fragment);
  sessionStorage.setItem(STORAGE_NAME, JSON.stringify({ fragment: location.hash, data }));
}

export const forget = () => sessionStorage.removeItem(STORAGE_NAME);

/**
 * The draft that the address stands for. A bare address gives this tab's last draft, or else the example.
 * @param {string} fragment
 * @param {Catalog} catalog
 * @param {CallOptions} options
 * @returns {Promise<Tree>}
 */
export async function draftAt(fragment, catalog, options) {
  const last = JSON.parse(sessionStorage.getItem(STORAGE_NAME) ?? "null");
  if (last && [last.fragment, ""].includes(fragment)) return last.data;
  const link = new URLSearchParams(fragment.slice(1));
  const reference = link.get("scenario");
  if (reference) return fromScenario((await readScenario(reference, options)).scenario, today());
  return link.size ? fromText(link.get("q") ?? "") : example(catalog);
}

const today = () => new Date().toISOString().slice(0, 10);

/** @param {string} text */
function fromText(text) {
  const damaged = new Problem({
    detail: "This link holds no question that can be read. It may be cut short.",
  });
  let data;
  try {
    data = JSON.parse(text);
  } catch {
    throw damaged;
  }
  const isListOfObjects = (/** @type {unknown} */ list = []) => Array.isArray(list) && list.every(isObject);
  const hasWorkloads = Array.isArray(data?.workloads) && data.workloads.length > 0;
  if (!hasWorkloads || ![data.self_hosted, data.hosted].every((list) => isListOfObjects(list))) throw damaged;
  return withPricesJoined(data);
}

/**
 * The draft holds a stored price and its overrides as one object.
 * @param {Tree} data
 */
function withPricesJoined(data) {
  for (const option of [...(data.self_hosted ?? []), ...(data.hosted ?? [])]) {
    for (const key of PRICE_KEYS) {
      const [price, overrides] = [option[key], option[`${key}_overrides`]];
      if (overrides)
        option[key] = isObject(price) ? laidOver(price, overrides) : { $base: price, ...overrides };
      delete option[`${key}_overrides`];
    }
  }
  return data;
}

/**
 * A stored request spells out every default. Those are left blank, as they were when it was typed.
 * @param {Api["Scenario"]} scenario
 * @param {string} day Today.
 * @returns {Tree}
 */
export function fromScenario({ id, version, request, result, pins }, day) {
  const assumed = new Set(result.assumptions.map(({ field }) => field));
  const data = pruned(request, (_, value, path) => {
    const field = knownField(path);
    const isZeroByDefault = value === 0 && field?.usual === 0 && !/extra_costs|_overrides/.test(path);
    // An earlier release may have assumed another choice than a blank would get now.
    const isBlank = assumed.has(path) && (field?.kind !== "choice" || value === field.usual);
    return value != null && !isBlank && !(isZeroByDefault && !MAY_BE_ASSUMED.test(path));
  });
  if (result.as_of !== day) data.as_of ??= result.as_of;
  const $saved = {
    id,
    version,
    name: request.name ?? id,
    pins,
    scope: scopeOf(data.search),
    isPinned: true,
    isUntouched: true,
  };
  return { ...withPricesJoined(data), $saved };
}

/** A zero that was typed here keeps the field out of the answer's assumptions, so it must stay. */
const MAY_BE_ASSUMED = /(_cv|spare_replicas|_per_year)$/;
