// What the page fills in by itself: the example, and values that follow from others. None of it replaces a
// value that the user gave.

import { idIn } from "../question/references.js";
import { allGuessed, givenIn } from "./draft.js";

/** @import { Catalog } from "./catalog.js" */
/** @import { Draft } from "./draft.js" */

const EXAMPLE_PROFILE = "llama-3.3-70b-h200x2-trtllm-fp8";
const EXAMPLE_LATENCY_MS = 30_000;
const EXAMPLE_TRAFFIC = { requests_per_s: 5, input_tokens: 7000, output_tokens: 900 };

/** Round figures for a chat service, so that any start has an answer before the traffic is typed. */
const PLAIN_TRAFFIC = { requests_per_s: 5, input_tokens: 1000, output_tokens: 300 };

export const plainWorkload = () => allGuessed(PLAIN_TRAFFIC);

/**
 * A catalog without the example's profile gives an empty question.
 * @param {Catalog} catalog
 * @returns {Tree}
 */
export function example(catalog) {
  const profile = catalog.find("profiles", EXAMPLE_PROFILE);
  if (!profile) return { workloads: [plainWorkload()] };
  return {
    $example: true,
    workloads: [{ ...allGuessed(EXAMPLE_TRAFFIC), slo: allGuessed({ latency_ms: EXAMPLE_LATENCY_MS }) }],
    self_hosted: [allGuessed({ profile: profile.id })],
    hosted: catalog.suggestedHosts(idIn(profile.model)).map((price) => allGuessed({ price })),
  };
}

/**
 * Takes away all that is left of the example, and keeps all that the user gave.
 * @param {Draft} draft
 */
export function leaveExample(draft) {
  const { data } = draft;
  if (!data.$example) return;
  delete data.$example;
  dropExampleHosts(draft);
  for (const fleet of draft.items("self_hosted")) {
    draft.guess(`${fleet}.profile`, undefined);
    draft.guess(`${fleet}.hardware`, undefined);
  }
  data.self_hosted = data.self_hosted.filter((/** @type {Tree} */ fleet) => Object.keys(fleet).length);
  for (const workload of draft.items("workloads")) {
    draft.guess(`${workload}.slo.latency_ms`, undefined);
    for (const [key, value] of Object.entries(PLAIN_TRAFFIC)) {
      if (draft.isGuess(`${workload}.${key}`)) draft.guess(`${workload}.${key}`, value);
    }
  }
}

/**
 * The example's APIs never compete with the user's own. One whose terms were typed is the user's.
 * @param {Draft} draft
 */
export function dropExampleHosts({ data }) {
  data.hosted = (data.hosted ?? []).filter((/** @type {Tree} */ host) => Object.keys(givenIn(host)).length);
}

/**
 * Brings the guesses up to date after an edit.
 * @param {Draft} draft
 */
export function refreshGuesses(draft) {
  for (const fleet of draft.items("self_hosted")) {
    const gpus = Number(draft.get(`${fleet}.profile.gpus`)) || undefined;
    const accelerator = idIn(draft.get(`${fleet}.profile.accelerator`));
    draft.guess(`${fleet}.hardware`, draft.catalog.suggestedServer(accelerator, gpus));
    if (draft.isGuess(`${fleet}.hardware.gpus`)) draft.guess(`${fleet}.hardware.gpus`, gpus ?? 1);
  }
  const lengths = draft.data.$example
    ? undefined
    : ownLengths(draft.get("self_hosted[0].profile.curve.points"));
  for (const workload of draft.items("workloads")) {
    if (isOffline(draft, workload)) draft.guess(`${workload}.slo.latency_ms`, undefined);
    if (draft.get(`${workload}.$read`)) continue;
    for (const [key, tokens] of Object.entries(lengths ?? {})) {
      if (draft.isGuess(`${workload}.${key}`)) draft.guess(`${workload}.${key}`, tokens);
    }
  }
}

/**
 * @param {Draft} draft
 * @param {string} workload
 */
export const isOffline = (draft, workload) =>
  draft.get(`${workload}.kind`) === "offline" || rateKeyOf(draft, workload) === "total_requests";

export const RATE_KEYS = ["requests_per_s", "requests_per_month", "total_requests"];

/**
 * Which field gives a workload's volume. While it is blank, `$rate` remembers.
 * @param {Draft} draft
 * @param {string} workload
 * @returns {string}
 */
export const rateKeyOf = (draft, workload) =>
  RATE_KEYS.find((key) => draft.get(`${workload}.${key}`) != null) ??
  draft.get(`${workload}.$rate`) ??
  RATE_KEYS[0];

/**
 * The latency targets that the user typed, which stay when the traffic is replaced. Those that came with a
 * stored workload leave with it.
 * @param {Draft} draft
 * @param {string} workload
 * @returns {Tree}
 */
export function typedTargets(draft, workload) {
  const held = draft.get(workload);
  const stored = draft.record("workloads", held?.$from)?.slo ?? {};
  return Object.fromEntries(
    Object.entries(givenIn(held?.slo)).filter(([key, limit]) => stored[key] !== limit),
  );
}

/**
 * The lengths that a profile was measured at most often, or else its middle run's.
 * @param {{input_tokens: number, output_tokens: number}[]} [points]
 */
function ownLengths(points = []) {
  const pairs = points
    .map((point) => [Math.round(point.input_tokens), Math.round(point.output_tokens)])
    .sort((one, other) => one[0] + one[1] - other[0] - other[1]);
  if (!pairs.length) return undefined;
  const [commonest] = [...Map.groupBy(pairs, String).values()].sort(
    (one, other) => other.length - one.length,
  );
  const [input, output] = commonest.length > 1 ? commonest[0] : pairs[Math.floor(pairs.length / 2)];
  return { input_tokens: input, output_tokens: output };
}
