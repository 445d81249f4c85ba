// Edits that add a part to the question, or change what kind of thing a part is.

import { isObject } from "../question/paths.js";
import { idIn } from "../question/references.js";
import { allGuessed, copyOf, givenIn } from "./draft.js";
import { leaveExample, plainWorkload, typedTargets } from "./guesses.js";

/** @import { Draft } from "./draft.js" */

/** The terms that a search takes as well as a setup, so that what it finds can compete on the same ones. */
export const SHARED_TERMS = [
  "extra_costs",
  "spare_replicas",
  "spare_servers",
  "max_utilization",
  "routing",
  "pooling",
];

const SEARCH_LIMIT = 3;

/** @type {Record<string, Tree | undefined>} What each tab holds at first. */
const FRESH = {
  files: { curve: { type: "measured" } },
  formula: {
    curve: { type: "power_law", ...allGuessed({ single_request_tokens_per_s: 50, exponent: 0.7 }) },
    ...allGuessed({ gpus: 1, max_batch_size: 256 }),
  },
  estimate: { curve: { type: "roofline" }, ...allGuessed({ gpus: 1 }) },
  rented: { billing: "on_demand", ...allGuessed({ gpus: 1 }) },
  owned: { billing: "owned", ...allGuessed({ gpus: 1, life_months: 48 }) },
};

/** @type {Record<string, string>} */
const SPEED_TABS = { measured: "files", power_law: "formula", step_model: "formula", roofline: "estimate" };

/**
 * The stored record that a value names, changes, or is an edited copy of.
 * @param {any} value
 * @returns {string | undefined}
 */
export const storedAs = (value) => (typeof value === "string" ? value : (value?.$base ?? value?.$from));

/**
 * Whether a price is a stored one, with or without figures of the user's own.
 * @param {any} price
 */
export const followsCatalog = (price) => typeof price === "string" || Boolean(price?.$base);

/** @param {any} profile */
export const speedTabOf = (profile) =>
  (isObject(profile) && !profile.$from && SPEED_TABS[profile.curve?.type]) || "stored";

/** @param {any} hardware */
export function serverTabOf(hardware) {
  if (!isObject(hardware) || storedAs(hardware)) return "stored";
  return hardware.billing === "owned" ? "owned" : "rented";
}

/**
 * @param {Draft} draft
 * @param {string} setup
 * @param {string} to
 */
export function showSpeedTab(draft, setup, to) {
  const from = speedTabOf(draft.get(`${setup}.profile`));
  if (from !== to) draft.switchTab(`${setup}.profile`, { from, to, fresh: FRESH[to] });
}

/**
 * @param {Draft} draft
 * @param {string} setup
 * @param {string} to
 */
export function showServerTab(draft, setup, to) {
  draft.switchTab(`${setup}.hardware`, {
    from: serverTabOf(draft.get(`${setup}.hardware`)),
    to,
    fresh: FRESH[to],
  });
}

/**
 * Picks a stored record. Edits to a copy of the one before come back with it.
 * @param {Draft} draft
 * @param {string} path
 * @param {string | undefined} id
 */
export function chooseStored(draft, path, id) {
  draft.switchTab(path, { from: `id ${storedAs(draft.get(path))}`, to: `id ${id}`, fresh: id });
}

/**
 * The paths of everything that the user would run: each setup, and the search.
 * @param {Draft} draft
 */
export const runByUser = (draft) => [
  ...draft.items("self_hosted"),
  ...(draft.get("search") ? ["search"] : []),
];

/** @param {Draft} draft */
function sharedTerms(draft) {
  const first = givenIn(draft.get(runByUser(draft)[0] ?? "search"));
  return Object.fromEntries(Object.entries(first).filter(([key]) => SHARED_TERMS.includes(key)));
}

/**
 * Returns the path of the new setup.
 * @param {Draft} draft
 */
export const addSetup = (draft) => draft.append("self_hosted", sharedTerms(draft));

/**
 * The model of the first setup that names one, or else the search's.
 * @param {Draft} draft
 */
export function modelInMind(draft) {
  const models = [...draft.items("self_hosted").map((setup) => `${setup}.profile.model`), "search.model"];
  return models.map((path) => idIn([draft.get(path)].flat()[0])).find(Boolean);
}

/** @param {Draft} draft */
export function addSearch(draft) {
  if (!draft.get("search"))
    draft.set("search", { ...sharedTerms(draft), model: modelInMind(draft), limit: SEARCH_LIMIT });
}

/**
 * Makes a start, and puts aside what the one before it brought: its search or its setups, and the APIs of its
 * model whose terms were not typed. `keepLastStart` brings them back.
 * @param {Draft} draft
 * @param {"search" | "self_hosted"} replaced
 * @param {() => void} start
 */
function replacing(draft, replaced, start) {
  const { data } = draft;
  const model = data.$example ? undefined : modelInMind(draft);
  start();
  const setups = (data.self_hosted ?? []).filter(
    (/** @type {Tree} */ setup) => setup.profile || setup.hardware,
  );
  const gone =
    replaced === "search" ? { search: data.search?.model && data.search } : { self_hosted: setups };
  delete data[replaced];
  const keepsModel = !model || (replaced === "search" ? modelInMind(draft) === model : !setups.length);
  const isOfModel = (/** @type {Tree} */ { price, ...terms }) =>
    !keepsModel &&
    !Object.keys(givenIn(terms)).length &&
    idIn(draft.catalog.find("hosted-prices", price)?.model) === model;
  const hosts = data.hosted ?? [];
  data.hosted = hosts.filter((/** @type {Tree} */ host) => !isOfModel(host));
  data.$replaced = { ...gone, hosted: hosts.filter(isOfModel) };
}

/** @param {Draft} draft */
export function keepLastStart({ data }) {
  const { search, ...lists } = data.$replaced;
  data.search ??= search;
  for (const [key, list] of Object.entries(lists)) data[key] = [...(data[key] ?? []), ...list];
  delete data.$replaced;
}

/** @param {Draft} draft */
export function startFromModel(draft) {
  replacing(draft, "self_hosted", () => {
    leaveExample(draft);
    addSearch(draft);
  });
}

/**
 * Returns the path of the setup that has the formula.
 * @param {Draft} draft
 */
export function startFromFormula(draft) {
  const setup = draft.items("self_hosted")[0] ?? addSetup(draft);
  replacing(draft, "search", () => {
    showSpeedTab(draft, setup, "formula");
    leaveExample(draft);
  });
  // A formula names no GPU, so no stored server is known to suit it.
  if (!draft.get(`${setup}.hardware`)) showServerTab(draft, setup, "rented");
  return setup;
}

/**
 * @param {Draft} draft
 * @param {() => void} takeFiles
 */
export const startFromFiles = (draft, takeFiles) => replacing(draft, "search", takeFiles);

/**
 * Puts a stored workload in a workload's place, or with no id, the user's own figures again. A latency target
 * that the user typed stays.
 * @param {Draft} draft
 * @param {string} path
 * @param {string | undefined} id
 */
export function chooseWorkload(draft, path, id) {
  const targets = typedTargets(draft, path);
  const aside = draft.data.$aside ?? {};
  if (!storedAs(draft.get(path))) aside[path] = { ...draft.get(path), slo: undefined };
  draft.data.$aside = aside;
  const record = id && draft.record("workloads", id);
  if (!record) draft.set(path, { ...(aside[path] ?? plainWorkload()), slo: targets });
  else if (!Object.keys(targets).length) draft.set(path, id);
  else draft.set(path, { name: id, ...copyOf({ ...record, slo: { ...record.slo, ...targets } }), $from: id });
}
