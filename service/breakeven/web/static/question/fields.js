// What the pages call each field of a request, and how its value is typed and shown. The calculator's
// controls and the report's inputs both come from this one table.

import { capitalized, number, spaced } from "/static/format.js";
import { readNumber, readNumbers, tidy, writeNumber } from "./numerals.js";
import { keysOf, withoutIndexes } from "./paths.js";

/**
 * @typedef {object} Field
 * @property {string} label
 * @property {"count" | "number" | "money" | "percent" | "percentile" | "numbers" | "text" | "date" |
 *   "flag" | "choice"} kind
 * @property {string | number | boolean} [usual] What the service takes when the field is left out.
 * @property {Record<string, string>} [choices] The words for each value.
 * @property {string} [hint]
 * @property {string} [blank] The words for no value.
 * @property {string} [currency] That of an amount, which only its place in a question can tell.
 */

/** @param {Field["kind"]} kind */
const ofKind =
  (kind) =>
  (/** @type {string} */ label, /** @type {Partial<Field>} */ more = {}) => ({ label, kind, ...more });
const [count, decimal, money, percent] = [
  ofKind("count"),
  ofKind("number"),
  ofKind("money"),
  ofKind("percent"),
];
const [text, date, flag, choice] = [ofKind("text"), ofKind("date"), ofKind("flag"), ofKind("choice")];

const PRECISIONS = Object.fromEntries(
  ["fp32", "bf16", "fp16", "fp8", "int8", "fp6", "fp4", "mxfp4", "nvfp4", "int4"].map((id) => [id, id]),
);
const BILLINGS = { on_demand: "On demand", spot: "Spot", reserved: "Reserved", owned: "Bought" };
const ZERO = { usual: 0 };
const ONE = { usual: 1 };

/** @type {Record<string, string>} */
export const UNCERTAIN_FACTORS = {
  volume: "Traffic",
  hosted_prices: "API prices",
  hardware_prices: "GPU prices",
};

/** @type {Record<string, string>} */
export const UNCERTAIN_TRENDS = {
  traffic_growth_per_year: "Yearly traffic growth",
  hosted_price_change_per_year: "Yearly API price trend",
  hardware_price_change_per_year: "Yearly GPU price trend",
};

/**
 * A key is the end of a path. The longest one that fits is used.
 * @type {Record<string, Field>}
 */
export const FIELDS = {
  name: text("Name"),
  currency: choice("Currency"),
  as_of: date("Prices as of"),
  exchange_rates: decimal("Exchange rates"),

  requests_per_s: decimal("Requests a second"),
  requests_per_month: count("Requests a month"),
  total_requests: count("Requests in the job"),
  input_tokens: count("Input tokens"),
  output_tokens: count("Output tokens"),
  kind: choice("Kind of work", {
    usual: "interactive",
    choices: { interactive: "Interactive", agent: "Agent", offline: "Offline" },
  }),
  deadline_hours: decimal("Deadline (hours)"),
  steps: count("Calls in a task", ONE),
  think_time_s: decimal("Between calls (s)", { ...ZERO, blank: "30" }),
  peak_factor: decimal("Peak over mean", ONE),
  hourly_shape: ofKind("numbers")("Hourly weights", {
    hint: "24 or 168 numbers, with spaces between, from Monday 00:00 UTC.",
  }),
  input_tokens_cv: decimal("Input length CV", ZERO),
  output_tokens_cv: decimal("Output length CV", ZERO),
  arrival_cv: decimal("Arrival CV", ONE),
  max_input_tokens: count("Longest input"),
  max_output_tokens: count("Longest output"),
  reasoning_tokens: count("Reasoning tokens", ZERO),
  cache_read_tokens: count("Cache read tokens", ZERO),
  cache_write_tokens: count("Cache write tokens", ZERO),
  cache_write_1h_tokens: count("Hour-long cache writes", ZERO),
  cache_reads_are_hits: flag("The cache reads are hits seen on a fleet"),
  shared_prefix_tokens: count("Shared prefix tokens", ZERO),
  assumed: choice("Assumed by the import", {
    choices: {
      input_tokens_cv: "The spread of prompt lengths",
      output_tokens_cv: "The spread of reply lengths",
      hourly_shape: "The hourly weights",
    },
  }),
  team: text("Team"),
  current_price: choice("The API that serves it today"),
  "trace.request_count": count("Recorded requests"),
  "trace.duration_s": decimal("Length of the recording (s)"),

  latency_ms: count("Latency (ms)"),
  ttft_ms: count("First token (ms)"),
  tpot_ms: decimal("Per token (ms)"),
  queue_ms: count("In the queue (ms)"),
  first_answer_ms: count("First answer (ms)"),
  stall_ms: count("Longest stall (ms)"),
  percentile: ofKind("percentile")("Percentile", { usual: 95 }),

  self_hosted: text("Your setup"),
  profile: choice("Profile"),
  model: choice("Model"),
  accelerator: choice("GPU"),
  gpus: count("GPUs per replica"),
  "curve.type": choice("Speed", {
    choices: {
      measured: "Benchmark runs",
      power_law: "A formula: speed alone × batch size ^ exponent",
      step_model: "A model of each step's time",
      roofline: "An estimate from the GPU's specifications",
    },
  }),
  single_request_tokens_per_s: decimal("Tokens a second, alone"),
  exponent: decimal("Exponent"),
  overhead_ms: decimal("Overhead (ms)", ZERO),
  base_ms: decimal("Each step (ms)"),
  per_token_ms: decimal("Each token in a step (ms)", ZERO),
  per_context_token_ms: decimal("Each token of context (ms)", ZERO),
  time_factor: decimal("Correction of the estimate", ONE),
  batching: choice("Batching", {
    usual: "continuous",
    choices: { continuous: "Continuous", static: "Static" },
  }),
  topology: choice("Prefill and decode", {
    usual: "colocated",
    choices: { colocated: "Same GPUs", disaggregated: "Separate GPUs" },
  }),
  prefill_gpus: count("Prefill GPUs"),
  prefix_caching: flag("Prefix caching is on"),
  weight_precision: choice("Weights", { choices: PRECISIONS }),
  kv_precision: choice("KV cache precision", { usual: "bf16", choices: PRECISIONS }),
  gpu_memory_utilization: percent("GPU memory used (%)", { usual: 0.9 }),
  kv_capacity_tokens: count("KV cache (tokens)"),
  kv_capacity_gib: decimal("KV cache (GiB a GPU)"),
  kv_sliding_tokens: count("Sliding-window cache (tokens)"),
  max_batch_size: count("Largest batch"),
  max_batched_tokens: count("Tokens in a step"),
  data_parallel_ranks: count("Data-parallel ranks", ONE),
  data_parallel_attention: flag("Only attention is data-parallel"),
  expert_parallel: flag("Experts are split by GPU"),
  checkpoint: text("Checkpoint"),
  engine: text("Engine"),

  hardware: choice("Server"),
  peak_hardware: choice("Server rented for the peaks"),
  billing: choice("Billing", { choices: BILLINGS }),
  "hardware.gpus": count("GPUs in a server"),
  "peak_hardware.gpus": count("GPUs in a server"),
  price_per_hour: money("Price an hour"),
  interruption_allowance: percent("Lost to interruptions (%)", ZERO),
  term_months: count("Term (months)"),
  upfront_price: money("Paid upfront", ZERO),
  purchase_price: money("Purchase price"),
  life_months: count("Life (months)"),
  resale_value: money("Resale value", ZERO),
  cost_of_capital_per_year: percent("Cost of capital (% a year)", ZERO),
  running_cost_per_month: money("Running costs a month", ZERO),
  support_per_month: money("Support a month", ZERO),
  rack_space_per_month: money("Rack space a month", ZERO),
  power_kw: decimal("Power (kW)", ZERO),
  idle_power_share: percent("Power when idle (%)", ZERO),
  pue: decimal("PUE", ONE),
  energy_price_per_kwh: money("Price of a kWh", ZERO),

  scaling: choice("Fleet", {
    usual: "fixed",
    choices: {
      fixed: "Fixed",
      autoscale: "Autoscaled",
      serverless: "Serverless",
      overflow: "Fixed, with peaks on an API",
      blend: "A base, with rented peaks",
    },
  }),
  overflow_to: choice("API for the peaks"),
  base_servers: count("Servers in the base"),
  scale_up_minutes: decimal("Start-up (minutes)", { usual: 10 }),
  idle_timeout_s: decimal("Idle timeout (s)", { usual: 60 }),
  cold_start_s: decimal("Cold start (s)", { usual: 30 }),
  max_wait_ms: count("Wait to fill a batch (ms)"),
  extrapolate: flag("Allow sizes past the measured range"),
  output_multiplier: decimal("Output multiplier", ONE),
  starts_in_month: count("Starts in month", ONE),
  serves: choice("Workloads that move"),
  routing: choice("Routing", {
    blank: "Sticky if conversations are cached",
    choices: { random: "Random", sticky: "Sticky", round_robin: "Round robin", least_loaded: "Least loaded" },
  }),
  pooling: choice("Workloads run on", {
    usual: "best",
    choices: { best: "The cheaper way", separate: "Separate replicas", shared: "Shared replicas" },
  }),
  spare_replicas: count("Spare replicas", ZERO),
  spare_servers: count("Spare servers", ZERO),
  max_utilization: percent("Highest load (%)", { usual: 0.9 }),
  extra_costs: text("Staff and extras"),
  "extra_costs.name": text("Other cost"),
  per_month: money("Cost a month", ZERO),
  once: money("Cost once", ZERO),

  hosted: choice("Hosted APIs"),
  price: choice("API price"),
  provider: text("Provider"),
  provider_model: text("Provider's model"),
  withdrawn_on: date("Withdrawn on"),
  input_per_million: money("Input price"),
  output_per_million: money("Output price"),
  cache_read_per_million: money("Cache read price"),
  cache_write_per_million: money("Cache write price"),
  cache_write_1h_per_million: money("Hour-long write price"),
  batch_cache_read_per_million: money("Batch cache read price"),
  per_1k_requests: money("Per 1,000 requests", ZERO),
  batch_discount: percent("Batch discount (%)"),
  min_cache_tokens: count("Shortest cached prefix"),
  above_input_tokens: count("Tier above (input tokens)"),
  max_requests_per_minute: count("Most requests a minute"),
  max_tokens_per_minute: count("Most tokens a minute"),
  max_context_tokens: count("Longest context"),
  cache_reads_count_towards_limits: flag("Cache reads count towards the limits", { usual: true }),
  applies_to_batches: flag("Applies to batches", { usual: true }),
  discount: percent("Discount (%)", ZERO),
  token_multiplier: decimal("Token multiplier", ONE),
  minimum_spend_per_month: money("Minimum spend a month", ZERO),
  provisioning: choice("Provisioned units", {
    usual: "none",
    choices: { none: "None", peak: "For the peak", spillover: "The cheapest number" },
  }),
  price_per_unit_month: money("A unit, for a month"),
  tokens_per_minute: count("A unit's tokens a minute"),
  output_weight: decimal("Weight of output", ONE),
  cache_read_weight: decimal("Weight of cache reads", ZERO),
  min_units: count("Fewest units", ONE),
  unit_step: count("Units in a step", ONE),

  "search.serves": choice("Workloads that may move"),
  "search.limit": count("Options of each kind", { usual: 10 }),
  estimates: choice("Estimated setups", {
    usual: "if_unmeasured",
    choices: { if_unmeasured: "If none is measured", always: "Always", never: "Never" },
  }),
  accelerators: choice("GPU"),
  providers: choice("Provider"),
  billings: choice("Billing", { choices: BILLINGS }),
  weight_precisions: choice("Weights", { choices: PRECISIONS }),

  months: count("Months to look ahead"),
  traffic_growth_per_year: percent("Traffic growth (% a year)", ZERO),
  hosted_price_change_per_year: percent("API price trend (% a year)", ZERO),
  hardware_price_change_per_year: percent("GPU price trend (% a year)", ZERO),
  discount_rate_per_year: percent("Discount rate (% a year)", ZERO),
  "sensitivity.change": percent("Move each input by (%)", { usual: 0.25 }),
  ...Object.fromEntries(
    Object.entries({ ...UNCERTAIN_FACTORS, ...UNCERTAIN_TRENDS }).flatMap(([key, subject]) => [
      [`${key}.low`, percent(`${subject}, lowest (%)`)],
      [`${key}.high`, percent(`${subject}, highest (%)`)],
    ]),
  ),

  concurrency: count("Concurrency"),
  last_days: count("Only the last days"),
  time_unit: choice("Unit of times", {
    choices: { s: "Seconds", ms: "Milliseconds", us: "Microseconds", ns: "Nanoseconds" },
  }),
  decimal_mark: choice("Decimal mark", { choices: { point: "Point", comma: "Comma" } }),
  date_order: choice("Order of dates", { choices: { dmy: "Day first", mdy: "Month first" } }),
  group_by: choice("A workload for each", {
    choices: { "model,team": "Model and team", model: "Model", team: "Team" },
  }),
};

/**
 * @param {string} path
 * @returns {Field | undefined}
 */
export function knownField(path) {
  const keys = keysOf(withoutIndexes(path));
  if (keys.at(-2) === "exchange_rates") return decimal(`Value of 1 ${keys.at(-1)}`);
  const known = [keys.slice(-2).join("."), keys.at(-1) ?? ""].find((key) => Object.hasOwn(FIELDS, key));
  return known ? FIELDS[known] : undefined;
}

/**
 * A field that the table lacks is named after its key.
 * @param {string} path
 * @returns {Field}
 */
export const fieldAt = (path) => knownField(path) ?? text(capitalized(spaced(keysOf(path).at(-1) ?? "")));

/** @param {Field} field */
export const isNumeric = ({ kind }) => !["text", "date", "flag", "choice"].includes(kind);

/**
 * What typed text stands for. Blank text stands for nothing.
 * @param {Field} field
 * @param {string} typed
 * @returns {{value: unknown} | {mistake: string}}
 */
export function readTyped(field, typed) {
  if (!typed.trim()) return { value: undefined };
  if (field.kind === "numbers") return readNumbers(typed);
  return isNumeric(field) ? readNumber(typed, field.kind, field.currency) : { value: typed.trim() };
}

/**
 * A value as its control holds it, which `readTyped` reads back.
 * @param {Field} field
 * @param {unknown} value
 * @returns {string}
 */
export function asTyped(field, value) {
  if (Array.isArray(value)) return value.map((item) => asTyped(field, item)).join(" ");
  if (typeof value !== "number") return String(value ?? "");
  return writeNumber(field.kind === "percent" ? tidy(value * 100) : value);
}

/**
 * A value for reading, in the unit that its label names.
 * @param {Field} field
 * @param {unknown} value
 * @returns {string}
 */
export function inWords(field, value) {
  if (value == null) return "not set";
  if (Array.isArray(value)) {
    return value.map((item) => inWords(field, item)).join(field.kind === "numbers" ? " " : ", ");
  }
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (typeof value === "number") return number(field.kind === "percent" ? value * 100 : value, 8);
  const key = String(value);
  return field.choices && Object.hasOwn(field.choices, key) ? field.choices[key] : key;
}
