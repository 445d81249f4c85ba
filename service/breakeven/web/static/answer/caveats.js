// What an answer warns of, what it assumes, and the records that it rests on.

import { counted, number, percent } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { fieldAt, inWords } from "../question/fields.js";
import { keysOf } from "../question/paths.js";
import { bullets, fold, note, section } from "./section.js";
import { termsIn } from "./terms.js";

/**
 * What it means that a field was left at its default. Any other is shown by its label and value.
 * @type {Record<string, (value: any) => string>}
 */
const MEANINGS = {
  input_tokens_cv: (cv) =>
    cv ? `Prompt lengths vary as in a typical chat, with a CV of ${cv}.` : "Every prompt is the same length.",
  output_tokens_cv: (cv) =>
    cv ? `Reply lengths vary as in a typical chat, with a CV of ${cv}.` : "Every reply is the same length.",
  arrival_cv: () => "Requests arrive independently, with no bursts.",
  hourly_shape: (day) => (day ? `Traffic follows ${day}.` : "Traffic is the same in every hour."),
  billings: () => "Spot servers are searched only for offline work.",
  weight_precisions: () => "4-bit weights are searched only if the model was published so.",
  peak_factor: () => "There are no peaks within an hour.",
  kind: (kind) => `The work is ${kind}.`,
  steps: () => "An agent's task is one call.",
  slo: () => "There is no limit on latency.",
  percentile: (percentile) => `The targets hold for ${percentile}% of requests.`,
  gpus: (gpus) => `A replica takes ${gpus} GPU.`,
  batching: (batching) => `Batching is ${batching}.`,
  kv_precision: (precision) => `The KV cache is kept in ${precision}.`,
  gpu_memory_utilization: (share) => `The engine may use ${percent(share)} of GPU memory.`,
  routing: (routing) =>
    routing === "sticky"
      ? "Each conversation stays on one replica."
      : "Each request goes to a replica at random.",
  think_time_s: (seconds) => `A conversation calls again after ${number(seconds)} s.`,
  spare_replicas: () => "No spare replica is paid for.",
  spare_servers: () => "No spare server is paid for.",
  max_utilization: (share) => `Replicas may run at up to ${percent(share)} of capacity.`,
  extra_costs: () => "There are no staff or other costs.",
  scale_up_minutes: (minutes) => `A server takes ${number(minutes)} paid minutes to start.`,
  token_multiplier: () => "The host counts tokens as the workload does.",
  traffic_growth_per_year: () => "Traffic does not grow.",
  hosted_price_change_per_year: () => "Hosted prices change only as announced.",
  hardware_price_change_per_year: () => "Hardware prices change only as announced.",
  discount_rate_per_year: () => "Later costs are not discounted.",
};

/** The defaults that most often move a bill. */
const WEIGHTY = [
  "hourly_shape",
  "peak_factor",
  "slo",
  "spare_replicas",
  "extra_costs",
  "traffic_growth_per_year",
  "hosted_price_change_per_year",
  "discount_rate_per_year",
];

/**
 * The notes of profiles and workloads that were read from files, as warnings.
 * @param {any[]} inputs
 * @returns {{detail: string}[]}
 */
export const notesAsWarnings = (inputs) =>
  inputs
    .flatMap((input) => input?.notes?.split("\n") ?? [])
    .map((line) => ({ detail: `About the files: ${line}` }));

/**
 * Every warning is shown in full, unless the service calls it a note.
 * @param {{severity?: string, detail: string}[]} notices
 */
export function warnings(notices) {
  const { notes = [], decisive = [] } = Object.groupBy(notices, ({ severity }) =>
    severity === "note" ? "notes" : "decisive",
  );
  const list = (/** @type {typeof notices} */ some) => {
    const sentences = some.map(({ detail }) => detail);
    return [bullets(sentences), termsIn(sentences)];
  };
  return section(
    "warnings",
    "Warnings",
    decisive.length ? list(decisive) : note("None is likely to change the answer."),
    notes.length
      ? html`<div class="screen-only">${fold(counted(notes.length, "note"), list(notes))}</div>`
      : nothing,
  );
}

/** @param {Api["Assumption"]} assumption */
function meaningOf({ field, value }) {
  const key = keysOf(field).at(-1) ?? "";
  return Object.hasOwn(MEANINGS, key)
    ? MEANINGS[key](value)
    : `${fieldAt(field).label}: ${inWords(fieldAt(field), value)}.`;
}

/**
 * The workloads or options that these assumptions are about. It is empty if they are about all of them.
 * @param {Api["Assumption"][]} alike
 * @param {Api["Comparison"]} comparison
 */
function subjectsOf(alike, { workloads, options }) {
  const given = options.filter((option) => !option.found_by_search && option.name !== "today");
  const titles = (/** @type {string} */ kind) =>
    given.filter((option) => option.kind === kind).map(({ title }) => title);
  const lists = {
    workloads: workloads.map(({ name }) => name),
    self_hosted: titles("self_hosted"),
    hosted: titles("hosted"),
  };
  const places = alike.map(({ field }) => keysOf(field));
  return Object.entries(lists).flatMap(([list, members]) => {
    const covered = members.filter((_, at) =>
      places.some(([key, index]) => key === list && index === `${at}`),
    );
    return covered.length < members.length ? covered : [];
  });
}

/**
 * @param {Api["Assumption"][]} defaults
 * @param {Api["Comparison"] | null | undefined} comparison
 */
export function assumptions(defaults, comparison) {
  const list = (/** @type {Api["Assumption"][]} */ some) =>
    bullets(
      [...Map.groupBy(some, meaningOf)].map(([meaning, alike]) => {
        const subjects = comparison ? subjectsOf(alike, comparison) : [];
        return html`${meaning}${subjects.length ? html` <small>(${subjects.join(", ")})</small>` : nothing}`;
      }),
    );
  const isCached = comparison?.options.some(({ pools }) =>
    pools.some((pool) => pool.cache_hit_share != null),
  );
  const weighty = isCached ? [...WEIGHTY, "routing", "think_time_s"] : WEIGHTY;
  const { main = [], minor = [] } = Object.groupBy(defaults, ({ field }) =>
    weighty.includes(keysOf(field).at(-1) ?? "") ? "main" : "minor",
  );
  return section(
    "assumptions",
    "Assumptions",
    note(
      defaults.length
        ? "These were not given, and most defaults are optimistic."
        : "No default was relied on.",
    ),
    main.length ? list(main) : nothing,
    minor.length ? fold("Smaller assumptions", list(minor)) : nothing,
  );
}

/** @param {{records: Api["RecordVersion"][], service_version: string}} answer */
export function recordVersions({ records, service_version: version }) {
  const entries = [...Map.groupBy(records, ({ collection }) => collection)].map(
    ([collection, group]) =>
      html`<dt>${collection}</dt><dd>${group.map((each) => `${each.id}@${each.version}`).join(", ")}</dd>`,
  );
  return html`<dl class="versions">${entries}<dt>service</dt><dd>Breakeven ${version}</dd></dl>`;
}
