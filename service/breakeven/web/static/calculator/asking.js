// Asking the service about a draft, and tracing its refusals back to the draft's fields.

import { ranked } from "../answer/options.js";
import { asProblem, call, Problem } from "../api.js";
import { ownMistakes } from "./marks.js";
import { comparisonOf, hasOptions, recommendationOf } from "./requests.js";
import { asSaved, pinningScenario, savedAnswer } from "./saved.js";

/** @import { CallOptions, Mistake } from "../api.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Form } from "./form.js" */

/**
 * @typedef {object} Costs
 * @property {Tree} request As it would be saved.
 * @property {string} path Where it was sent, under /v1.
 * @property {Tree} sent
 * @property {Api["Comparison"]} comparison
 *
 * @typedef {object} Subject A setup whose batch sizes can be shown.
 * @property {string} title
 * @property {string | Api["Option"]} setup Its path in the draft, or the option that a search found.
 * @property {Api["Option"]} [option]
 *
 * @typedef {object} Sizes
 * @property {Subject} subject
 * @property {number} workloadAt
 * @property {Tree} sent
 * @property {Api["Recommendation"]} recommendation
 */

/**
 * The comparison, or null while there is nothing to price. The service is asked even when the page has found
 * mistakes of its own, so that all of them are marked at once.
 * @param {Form} form
 * @param {CallOptions} options
 * @returns {Promise<Costs | null>}
 */
export async function askForCosts(form, options) {
  const { draft } = form;
  const own = ownMistakes(form);
  const { request, fleets } = comparisonOf(draft);
  const scenario = pinningScenario(draft);
  const path = scenario ? `/comparisons?scenario=${scenario}` : "/comparisons";
  const sent = scenario ? request : asSaved(draft, request);
  const saved = await savedAnswer(draft, options);
  if (saved) return { request, path, sent, comparison: saved };
  const toDraft = (/** @type {string} */ field) =>
    field.replace(/^self_hosted\[(\d+)\]/, (_, at) => fleets[at]);
  const [unpriced] = draft.items("self_hosted").filter((setup) => !fleets.includes(setup));
  const reply = hasOptions(draft, request)
    ? refusedAt(toDraft, call("POST", path, { ...options, json: sent }))
    : own.length &&
      unpriced &&
      askForSizes(draft, { title: "", setup: unpriced }, 0, options).then(() => null);
  const comparison = await Promise.resolve(reply).catch((error) => {
    if (!own.length) throw error;
    if (asProblem(error).isAboutInput) own.push(...error.mistakes);
  });
  if (own.length) throw new Problem({ detail: "Some inputs need another look.", status: 422, errors: own });
  return comparison ? { request, path, sent, comparison } : null;
}

/**
 * The setups whose batch sizes can be shown: the cheapest first, and those with no cost last.
 * @param {Draft} draft
 * @param {Costs | null} costs
 * @returns {Subject[]}
 */
export function subjectsOf(draft, costs) {
  const { fleets } = comparisonOf(draft);
  const isFleet = (/** @type {Api["Option"]} */ { kind }) => kind === "self_hosted";
  const listed =
    costs?.comparison.options.filter((option) => isFleet(option) && !option.found_by_search) ?? [];
  const priced = (costs ? ranked(costs.comparison) : [])
    .filter(isFleet)
    .map((option) => ({ title: option.title, option, setup: fleets[listed.indexOf(option)] ?? option }));
  const all = draft.items("self_hosted").map((setup, at) => ({ title: `Setup ${at + 1}`, setup }));
  return [...priced, ...all.filter(({ setup }) => !fleets.includes(setup))];
}

/**
 * @param {Draft} draft
 * @param {Subject} subject
 * @param {number} workloadAt
 * @param {CallOptions} options
 * @returns {Promise<Sizes>}
 */
export async function askForSizes(draft, subject, workloadAt, options) {
  const sent = recommendationOf(draft, subject.setup, workloadAt);
  const setup = typeof subject.setup === "string" ? subject.setup : "search";
  const toDraft = (/** @type {string} */ path) => {
    if (/^workload\b/.test(path)) return path.replace("workload", `workloads[${workloadAt}]`);
    return /^(as_of|workload_overrides)/.test(path) ? path : `${setup}.${path}`;
  };
  const recommendation = await refusedAt(
    toDraft,
    call("POST", "/recommendations", { ...options, json: sent }),
  );
  return { subject, workloadAt, sent, recommendation };
}

/**
 * @param {(path: string) => string} toDraft
 * @param {Promise<any>} reply
 */
function refusedAt(toDraft, reply) {
  return reply.catch((error) => {
    const problem = asProblem(error);
    problem.mistakes = problem.mistakes.map((each) => ({
      ...each,
      field: each.field && toDraft(each.field).replace(/(price|hardware)_overrides/, "$1"),
    }));
    throw problem;
  });
}
