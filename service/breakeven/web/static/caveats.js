// What an answer warns of, what it assumes, and the records that it rests on.

import { bullets, el, note, section, small } from "./dom.js";
import { number, percent, spaced } from "./format.js";

const MOST_FIELDS = 2;

/** What it means that a field was left at its default. Any other is shown by name and value. */
const MEANINGS = {
  input_tokens_cv: () => "Every prompt is the same length.",
  output_tokens_cv: () => "Every reply is the same length.",
  arrival_cv: () => "Requests arrive independently, with no bursts.",
  hourly_shape: () => "Traffic is the same in every hour.",
  peak_factor: () => "There are no peaks within an hour.",
  kind: (kind) => `The work is ${kind}.`,
  steps: () => "An agent's task is one call.",
  slo: () => "There is no limit on latency.",
  percentile: (percentile) => `The SLO holds for ${percentile}% of requests.`,
  gpus: (gpus) => `A replica takes ${gpus} GPU.`,
  batching: (batching) => `Batching is ${batching}.`,
  kv_precision: (precision) => `The KV cache is kept in ${precision}.`,
  gpu_memory_utilization: (share) => `The engine may use ${percent(share)} of GPU memory.`,
  spare_replicas: () => "No spare replica is paid for.",
  max_utilization: (share) => `Replicas may run at up to ${percent(share)} of capacity.`,
  extra_costs: () => "There are no staff or other costs.",
  scale_up_minutes: (minutes) => `A server takes ${number(minutes)} paid minutes to start.`,
  token_multiplier: () => "The host counts tokens as the workload does.",
  traffic_growth_per_year: () => "Traffic does not grow.",
  hosted_price_change_per_year: () => "Hosted prices stay as they are.",
  hardware_price_change_per_year: () => "Hardware prices stay as they are.",
  discount_rate_per_year: () => "Later costs are not discounted.",
};

/** The notes of a profile that was given inline, as warnings. */
export const profileNotes = (profile) =>
  (profile.notes?.split("\n") ?? []).map((line) => ({ detail: `About the benchmark: ${line}` }));

/** A comparison repeats its options' warnings with their names in front. Here the names come after. */
export function warningsSection(warnings, options = []) {
  const own = options
    .flatMap((option) => option.warnings)
    .map(({ detail }) => detail)
    .sort((a, b) => b.length - a.length);
  const namesFor = new Map();
  for (const { detail } of warnings) {
    const words = own.find((each) => detail.endsWith(`: ${each}`)) ?? detail;
    namesFor.set(words, words === detail ? namesFor.get(words) : detail.slice(0, -`: ${words}`.length));
  }
  const items = [...namesFor].map(([words, names]) => [words, names && small(` (${names})`)]);
  return section("warnings", "Warnings", items.length ? bullets(items) : note("There are none."));
}

/** With `withFields`, each says which parts of the request it is about. */
export function assumptionsSection(assumptions, { withFields = false } = {}) {
  const fieldsOf = Map.groupBy(assumptions, meaning);
  const where = (group) => {
    const fields = group.slice(0, MOST_FIELDS).map(({ field }) => field);
    const more = group.length - fields.length;
    return small(fields.join(", "), more > 0 && ` and ${more} more`);
  };
  const items = [...fieldsOf].map(([words, group]) => [words, withFields && where(group)]);
  return section(
    "assumptions",
    "Assumptions",
    items.length
      ? [note("These were not given, and the defaults are optimistic."), bullets(items)]
      : note("No default was relied on."),
  );
}

function meaning({ field, value }) {
  const name = field.split(".").at(-1);
  return Object.hasOwn(MEANINGS, name) ? MEANINGS[name](value) : `${spaced(name)}: ${value ?? "none"}`;
}

export function recordVersions({ records, service_version: version }) {
  const entry = (title, text) => [el("dt", {}, title), el("dd", {}, text)];
  const labels = (group) => group.map((record) => `${record.id}@${record.version}`).join(", ");
  return el(
    "dl",
    { class: "versions" },
    [...Map.groupBy(records, (record) => record.collection)].map(([name, group]) =>
      entry(name, labels(group)),
    ),
    entry("service", `Breakeven ${version}`),
  );
}
