// The workloads: their volume, lengths and latency targets, and what serves them today.

import { number, SECONDS_PER_MONTH } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { isObject, leaves } from "../question/paths.js";
import { actions, fold, grid, group, remark } from "./form.js";
import { isOffline, plainWorkload, rateKeyOf } from "./guesses.js";
import { byName, hostOffers } from "./offers.js";
import { chooseStored, chooseWorkload, storedAs } from "./starts.js";

/** @import { Draft } from "./draft.js" */
/** @import { Form, Part } from "./form.js" */

const RATE_UNITS = { requests_per_s: "second", requests_per_month: "month", total_requests: "one-off job" };
/** @type {Record<string, {label: string}>} */
const ABBREVIATED = {
  ttft_ms: { label: "First token, TTFT (ms)" },
  tpot_ms: { label: "Per token, TPOT (ms)" },
};
const TYPED_PRICE = "(typed)";

/**
 * What the service will call each workload. It numbers those that would share a name.
 * @param {Draft} draft
 */
export function workloadNames(draft) {
  /** @type {string[]} */
  const names = [];
  for (const path of draft.items("workloads")) {
    const wanted = draft.get(`${path}.id`) ?? draft.get(`${path}.name`) ?? `workload ${names.length + 1}`;
    let name = wanted;
    for (let count = 2; names.includes(name); count++) name = `${wanted} (${count})`;
    names.push(name);
  }
  return names;
}

/**
 * The same traffic in another unit. A job has no rate, so its size must be typed.
 * @param {number} requests
 * @param {string} from
 * @param {string} to
 */
function converted(requests, from, to) {
  if ([from, to].includes("total_requests")) return undefined;
  if (to === "requests_per_s") return Number((requests / SECONDS_PER_MONTH).toPrecision(10));
  return Number((requests * SECONDS_PER_MONTH).toPrecision(9));
}

/** @param {Form} form */
export function trafficGroup(form) {
  const { draft } = form;
  const workloads = draft.items("workloads").map((path) => form.part(path));
  const names = workloadNames(draft);
  const remove = (/** @type {Part} */ workload) => {
    draft.remove(workload.path);
    for (const path of workloads.map((each) => each.path)) delete draft.data.$aside?.[path];
  };
  const folded = (/** @type {Part} */ workload, /** @type {number} */ at) =>
    html`<details class="item" ?open=${draft.get(workload.path).$isNew}>
      <summary>${names[at]}</summary>
      ${workloadFields(workload)}
      ${actions(form.button("Remove", () => remove(workload), `Remove ${names[at]}`))}
    </details>`;
  return group(
    "Traffic",
    workloads.length > 1 ? workloads.map(folded) : workloadFields(workloads[0]),
    overrideFields(form.part("workload_overrides")),
    actions(
      form.button("Add a workload", () => draft.append("workloads", { ...plainWorkload(), $isNew: true })),
    ),
  );
}

/** @param {Part} workload */
function workloadFields(workload) {
  const { draft, path } = workload;
  const slo = workload.at("slo");
  const limit = (/** @type {string} */ key) => slo.field(key, { blank: "No limit", ...ABBREVIATED[key] });
  const rateKey = rateKeyOf(draft, path);
  const hasDeadline = isOffline(draft, path) || workload.get("deadline_hours") != null;
  return [
    grid(
      workload.amountInUnits({
        key: rateKey,
        note: "$rate",
        label: "Requests",
        unitLabel: "Per",
        units: RATE_UNITS,
        convert: (requests, to) => converted(requests, rateKey, to),
        required: true,
      }),
      workload.field("input_tokens", { required: true }),
      workload.field("output_tokens", { required: true }),
      hasDeadline
        ? workload.field("deadline_hours", { wide: true, required: rateKey === "total_requests" })
        : nothing,
      ["latency_ms", "ttft_ms"].map(limit),
      remark(
        "These targets are your SLO, or service-level objective. Latency is the time to the whole reply, and " +
          "TTFT is the time to its first token.",
      ),
      traceRemark(workload),
    ),
    fold(
      "More latency targets",
      ["tpot_ms", "queue_ms", "first_answer_ms", "stall_ms"].map(limit),
      slo.fields("percentile"),
      remark(
        "TPOT is the time per output token, after the first. The percentile is the share of requests that " +
          "must meet each target.",
      ),
    ),
    fold(
      "Stored workloads, peaks and caching",
      workload.field("$from", {
        kind: "choice",
        label: "Stored workload",
        wide: true,
        blank: "My own figures",
        offers: byName(draft.catalog, "workloads"),
        shows: storedAs(draft.get(path)),
        write: (id) => chooseWorkload(draft, path, id),
      }),
      workload.fields("kind", "peak_factor"),
      workload.fieldsIf(workload.get("kind") === "agent", "steps"),
      workload.field("hourly_shape", { wide: true }),
      workload.fields("input_tokens_cv", "output_tokens_cv", "arrival_cv", "reasoning_tokens"),
      remark("A CV is the standard deviation over the mean."),
      workload.fields("max_input_tokens", "max_output_tokens", "cache_read_tokens", "cache_write_tokens"),
      workload.fields(
        "cache_write_1h_tokens",
        "shared_prefix_tokens",
        "think_time_s",
        "cache_reads_are_hits",
      ),
    ),
    fold(
      "Today's bill, team and name",
      currentPrice(workload),
      workload.fields("team"),
      workload.field("name", { label: "Name of the workload" }),
    ),
  ];
}

/**
 * A scenario that was saved through the API may set some fields for all of its workloads.
 * @param {Part} overrides
 */
function overrideFields(overrides) {
  const keys = leaves(overrides.get("") ?? {})
    .map(([key]) => key)
    .filter((key) => !key.includes("$"));
  return keys.length
    ? grid(remark("These replace each workload's own values."), overrides.fields(...keys))
    : nothing;
}

/** @param {Part} workload */
function traceRemark(workload) {
  const requests = workload.get("trace.request_count");
  if (!requests) return nothing;
  return [
    remark(`Speed is simulated on ${number(requests)} recorded requests, and not on the lengths above.`),
    actions(workload.form.button("Use the figures alone", () => workload.set("trace", undefined))),
  ];
}

/** @param {Part} workload */
function currentPrice(workload) {
  const { draft } = workload;
  const price = workload.at("current_price");
  const held = workload.get("current_price");
  const isTyped = isObject(held) && !held.$from;
  const write = (/** @type {string | undefined} */ id) => {
    if (isTyped || id === TYPED_PRICE) {
      draft.switchTab(price.path, {
        from: isTyped ? "typed" : "stored",
        to: isTyped ? "stored" : "typed",
        fresh: {},
      });
    }
    if (id !== TYPED_PRICE) chooseStored(draft, price.path, id);
  };
  const rate = (/** @type {string} */ key, /** @type {string} */ label) =>
    price.field(key, { label, required: true });
  return [
    workload.field("current_price", {
      wide: true,
      blank: "None",
      hint: "When every workload has one, today's bill is an option, and savings are counted from it.",
      offers: [{ value: TYPED_PRICE, words: "A price that I type" }, ...hostOffers(draft.catalog)],
      shows: isTyped ? TYPED_PRICE : storedAs(held),
      write,
    }),
    isTyped
      ? [rate("input_per_million", "Today's input price"), rate("output_per_million", "Today's output price")]
      : nothing,
    isTyped
      ? [
          price.fields("cache_read_per_million", "cache_write_per_million"),
          remark("Prices are for a million tokens."),
        ]
      : nothing,
  ];
}
