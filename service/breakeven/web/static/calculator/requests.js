// The requests that a draft stands for.

import { tidy } from "../question/numerals.js";
import { isObject, pruned } from "../question/paths.js";
import { PRICE_KEYS } from "../question/references.js";
import { settleCurrencies } from "./amounts.js";
import { Draft } from "./draft.js";
import { asSaved } from "./saved.js";

export const STAFF = "Staff and other costs";

/** An empty one of these still asks for something. */
const SWITCHES = ["sensitivity", "uncertainty"];
const SIZING_TERMS = ["routing", "max_utilization", "max_wait_ms", "extrapolate"];

/**
 * The comparison that the draft asks for. A setup that has no server yet cannot be priced, and is left out,
 * so `fleets` gives the draft's path for each one that is sent.
 * @param {Draft} draft
 * @returns {{request: Tree, fleets: string[]}}
 */
export function comparisonOf(draft) {
  const request = completed(draft);
  const hasServer = (/** @type {number} */ at) => request.self_hosted[at].hardware != null;
  const fleets = draft.items("self_hosted").filter((_, at) => hasServer(at));
  request.self_hosted = request.self_hosted.filter((/** @type {Tree} */ fleet) => fleet.hardware != null);
  if (!request.search?.model) delete request.search;
  return { request, fleets };
}

/**
 * Whether the request has any option to price.
 * @param {Draft} draft
 * @param {Tree} request
 */
export const hasOptions = (draft, request) =>
  Boolean(request.self_hosted.length || request.hosted.length || request.search) ||
  draft.items("workloads").every((workload) => draft.get(`${workload}.current_price`));

/**
 * The recommendation for one setup and one workload.
 * @param {Draft} draft
 * @param {string | Api["Option"]} setup The path of one of the draft's setups, or an option that a search found.
 * @param {number} workloadAt
 * @returns {Tree}
 */
export function recommendationOf(draft, setup, workloadAt) {
  const whole = new Draft(asSaved(draft, completed(draft)), draft.catalog);
  const fleet =
    typeof setup === "string"
      ? whole.get(setup)
      : { ...whole.get("search"), profile: setup.setup ?? setup.profile, hardware: setup.price };
  const workload = `workloads[${workloadAt}]`;
  for (const key of ["output_tokens", "reasoning_tokens"]) {
    const tokens = whole.get(`${workload}.${key}`);
    if (tokens && (fleet.output_multiplier ?? 1) !== 1)
      whole.set(`${workload}.${key}`, tokens * fleet.output_multiplier);
  }
  const terms = Object.fromEntries(SIZING_TERMS.map((key) => [key, fleet[key]]));
  const { profile, hardware } = fleet;
  return sendable({
    profile,
    workload: whole.get(workload),
    hardware,
    hardware_overrides: fleet.hardware_overrides,
    ...terms,
    as_of: whole.get("as_of"),
    workload_overrides: whole.get("workload_overrides"),
  });
}

/**
 * The whole draft as the service takes it, with the units and names that the form implies.
 * @param {Draft} draft
 * @returns {Tree}
 */
export function completed(draft) {
  /** @type {Tree} */
  const data = { self_hosted: [], hosted: [], ...structuredClone(draft.data) };
  /** @type {Tree[]} */
  const options = [...data.self_hosted, ...data.hosted, data.search ?? {}];
  settleCurrencies(data);
  for (const option of options) {
    for (const key of PRICE_KEYS) {
      const price = option[key];
      if (price?.$base) Object.assign(option, { [key]: price.$base, [`${key}_overrides`]: price });
      else if (price?.$priceOf === "gpu") multiplyByGpus(price);
    }
    option.extra_costs = option.extra_costs
      ?.filter((/** @type {Tree} */ cost) => (cost.name ?? cost.per_month ?? cost.once) != null)
      .map((/** @type {Tree} */ cost) => ({ name: STAFF, ...cost }));
  }
  for (const workload of data.workloads.filter(isObject)) {
    const limits = Object.keys(workload.slo ?? {}).filter((key) => key.endsWith("_ms"));
    if (!limits.length) delete workload.slo;
  }
  return { self_hosted: [], hosted: [], ...sendable(data) };
}

/** @param {Tree} server */
function multiplyByGpus(server) {
  for (const key of ["price_per_hour", "purchase_price"]) {
    if (typeof server[key] === "number" && typeof server.gpus === "number")
      server[key] = tidy(server[key] * server.gpus);
  }
}

/**
 * Without the page's notes, and without what is blank.
 * @param {Tree} data
 * @returns {Tree}
 */
function sendable(data) {
  return pruned(data, (key, value) => {
    const isEmpty = value == null || (typeof value === "object" && !Object.keys(value).length);
    return !key.startsWith("$") && (!isEmpty || (value != null && SWITCHES.includes(key)));
  });
}
