// A question that was opened from a report. It keeps that report's answer until it is edited, and that report's
// records until the user reprices it.

import { readScenario } from "../api.js";
import { pinned, referencesIn } from "../question/references.js";
import { Draft } from "./draft.js";

/** @import { CallOptions } from "../api.js" */

/** The fields of a search that decide which of the catalog's records it reads. */
const SCOPE = ["model", "accelerators", "providers", "billings", "weight_precisions"];

/** @type {Map<string, Api["Comparison"]>} By `id@version`. */
const savedAnswers = new Map();

/** @param {Tree | null | undefined} search */
export const scopeOf = (search) =>
  JSON.stringify([SCOPE.map((key) => search?.[key] ?? null), search?.estimates === "always"]);

/**
 * Whether the draft searches for something that the report did not, and so must read the catalog as it stands.
 * @param {Draft} draft
 */
export const searchesAfresh = (draft) =>
  Boolean(draft.get("search.model")) && scopeOf(draft.get("search")) !== draft.get("$saved.scope");

/**
 * The saved scenario whose records answer the draft, as `id@version`.
 * @param {Draft} draft
 */
export function pinningScenario(draft) {
  const saved = draft.get("$saved");
  return saved?.isPinned && !searchesAfresh(draft) ? `${saved.id}@${saved.version}` : undefined;
}

/**
 * The report's own answer, while the question is still the report's.
 * @param {Draft} draft
 * @param {CallOptions} options
 */
export async function savedAnswer(draft, options) {
  const reference = pinningScenario(draft);
  if (!reference || !draft.get("$saved.isUntouched")) return undefined;
  if (!savedAnswers.has(reference))
    savedAnswers.set(reference, (await readScenario(reference, options)).scenario.result);
  return savedAnswers.get(reference);
}

/**
 * Lets go of the report's records.
 * @param {Draft} draft
 * @param {string | undefined} day Whose prices to take. Today's, by default.
 */
export function reprice(draft, day) {
  draft.set("as_of", day);
  if (draft.get("$saved")) Object.assign(draft.data.$saved, { pins: [], isPinned: false });
}

/**
 * The request with the report's version of each record that has changed since.
 * @param {Draft} draft
 * @param {Tree} request
 * @returns {Tree}
 */
export function asSaved(draft, request) {
  const held = new Draft(structuredClone(request), draft.catalog);
  for (const { path, reference } of changedSinceSaved(draft, request)) held.set(path, reference);
  return held.data;
}

/**
 * @param {Draft} draft
 * @param {Tree} request
 */
export function changedSinceSaved(draft, request) {
  const pins = draft.get("$saved.pins") ?? [];
  return referencesIn(request).flatMap(({ path, collection, reference: id }) => {
    const reference = pinned(collection, id, pins);
    const current = `${id}@${draft.catalog.find(collection, id)?.version}`;
    return reference === id || reference === current ? [] : [{ path, collection, reference }];
  });
}
