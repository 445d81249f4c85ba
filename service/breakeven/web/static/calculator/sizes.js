// The batch size to run, for one setup and one workload.

import { counted, duration, percent, spaced } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { headroomOf, speedBasis } from "../answer/fleet.js";
import { figures, section } from "../answer/section.js";
import { asSentence } from "../question/wording.js";
import { workloadNames } from "./form-traffic.js";
import { sizeDetails } from "./size-details.js";

/** @import { Problem } from "../api.js" */
/** @import { Sizes, Subject } from "./asking.js" */
/** @import { Draft } from "./draft.js" */

/** @type {Record<string, string>} */
const LIMITS = {
  latency: "the latency target",
  ttft: "the target for the first token",
  tpot: "the target for time per token",
  queue: "the target for queueing",
  memory: "GPU memory",
  measured_range: "the largest load that was measured",
  max_batch_size: "the profile's largest batch",
  max_batched_tokens: "the engine's token budget",
  prefix_cache: "the conversations that the cache holds",
  plateau: "where measured throughput stops rising",
  throughput: "where throughput stops rising",
  fill_time: "the time that a batch takes to fill",
  load: "the traffic, which needs no more",
};

/** @param {Sizes} sizes */
export function shortAdvice({ recommendation: { recommended: best, reasons } }) {
  return best
    ? [
        `Run batch size ${best.batch_size} on ${counted(best.replicas, "replica")}.`,
        `Speed is ${speedBasis(best)}.`,
      ]
    : ["No batch size works.", reasons[0]?.detail];
}

/**
 * With several workloads, one workload's size is not that of the fleet in the verdict, so it stands apart.
 * @param {Draft} draft
 * @param {Api["Comparison"] | undefined} comparison
 */
export const isOnePartOfAFleet = (draft, comparison) =>
  Boolean(comparison) && workloadNames(draft).length > 1;

/**
 * @param {Sizes} sizes
 * @param {Draft} draft
 * @param {boolean} followsVerdict Whether a verdict on costs stands above, with the fleet's own error band.
 */
export function sizingAdvice({ recommendation, subject, workloadAt }, draft, followsVerdict) {
  const { recommended: best, reasons } = recommendation;
  const names = workloadNames(draft);
  const setup = followsVerdict && subject.title;
  const about = names.length > 1 ? `If “${names[workloadAt]}” has replicas of its own` : setup;
  const heading = about ? html`<p class="note">${about}</p>` : nothing;
  if (!best) {
    return html`<div id="advice">${heading}
      <p class="verdict"><strong>No batch size works</strong> for this traffic and these targets.</p>
      <ul>${reasons.map(({ detail }) => html`<li>${asSentence(detail)}</li>`)}</ul>
    </div>`;
  }
  const { option } = subject;
  const isWholeFleet = option && names.length === 1;
  const spares =
    isWholeFleet && option.spare_replicas ? `, and keep ${counted(option.spare_replicas, "spare")}` : "";
  const range = best.replicas_range;
  const room = recommendation.warnings.find(({ code }) => code === "room_for_more_replicas")?.maximum;
  return html`<div id="advice">${heading}
    <p class="verdict">Run <strong>batch size ${best.batch_size}</strong> on
      <strong>${counted(best.replicas, "replica")}</strong>${spares}${outcomeOf(best)}.</p>
    ${figures([
      ["Size limited by", LIMITS[best.limited_by] ?? spaced(best.limited_by)],
      ["Load at the peak", `${percent(best.utilization)} of capacity`],
      best.job_hours == null ? ["Highest safe peak", headroomOf(best)] : null,
      best.cache_hit_share == null ? null : ["Cache hits", `${percent(best.cache_hit_share)} of cache reads`],
      ["Saving over no batching", `${percent(best.saving_vs_unbatched)} at capacity`],
      best.idle_gpus
        ? ["Idle GPUs", `${best.idle_gpus}, paid for but unused${room ? `: run ${room} replicas` : ""}`]
        : null,
      range && range.low !== range.high
        ? ["Replicas, allowing for error", `${range.low} to ${range.high ?? "more"}`]
        : null,
      option?.basis ? null : ["Speed is", speedBasis(best)],
    ])}
  </div>`;
}

/** @param {Api["Recommended"]} best */
function outcomeOf({ job_hours: hours, at_percentile: times, task_latency_ms: tasks }) {
  if (hours != null) return `: the job takes ${counted(hours, "hour")}`;
  if (!times) return "";
  return `: ${times.percentile}% of ${tasks ? "tasks" : "requests"} finish within ${duration(times.latency_ms)}`;
}

/**
 * @param {Sizes | Problem | "pending"} sizes
 * @param {Subject[]} subjects
 * @param {Draft} draft
 * @param {Api["Comparison"] | undefined} comparison
 * @param {(wanted: {title: string, workloadAt: number}) => void} show
 */
export function sizesSection(sizes, subjects, draft, comparison, show) {
  const isReady = typeof sizes === "object" && "recommendation" in sizes;
  const waiting =
    typeof sizes === "string"
      ? "Working out the other sizes…"
      : "mistakes" in sizes && sizes.mistakes[0].detail;
  const shown = isReady ? { title: sizes.subject.title, workloadAt: sizes.workloadAt } : null;
  const chooser = (
    /** @type {string} */ label,
    /** @type {string[]} */ names,
    /** @type {number} */ chosen,
  ) => {
    const onChange = (/** @type {{target: HTMLSelectElement}} */ { target }) => {
      const [subject, workload] = [...(target.closest(".fields")?.querySelectorAll("select") ?? [])];
      show({ title: subjects[subject.selectedIndex].title, workloadAt: workload.selectedIndex });
    };
    return html`<div class="field" ?hidden=${names.length < 2}>
      <label for="sizes-${label}">${label}</label>
      <select id="sizes-${label}" data-chosen=${shown ? chosen : nothing} @change=${onChange}>
        ${names.map((name, at) => html`<option value=${at}>${name}</option>`)}
      </select>
    </div>`;
  };
  const titles = subjects.map(({ title }) => title);
  const recommendation = isReady && inCurrencyOf(comparison, sizes.recommendation);
  return section(
    "sizes",
    "Batch size",
    html`<div class="fields">
      ${chooser("Setup", titles, titles.indexOf(shown?.title ?? ""))}
      ${chooser("Workload", workloadNames(draft), shown?.workloadAt ?? 0)}
    </div>`,
    isReady && isOnePartOfAFleet(draft, comparison) ? sizingAdvice(sizes, draft, true) : nothing,
    recommendation
      ? sizeDetails(recommendation, draft.get(`workloads[${sizes.workloadAt}].slo`))
      : html`<p class="note">${waiting}</p>`,
  );
}

/**
 * A recommendation is priced in its server's own currency.
 * @param {Api["Comparison"] | undefined} comparison
 * @param {Api["Recommendation"]} recommendation
 */
function inCurrencyOf(comparison, recommendation) {
  const rate = comparison?.exchange_rates[recommendation.candidates[0]?.currency ?? ""];
  if (!comparison || !rate) return recommendation;
  const exchanged = (/** @type {number | null} */ amount) => (amount == null ? null : amount * rate);
  const candidates = recommendation.candidates.map((each) => ({
    ...each,
    currency: comparison.currency,
    cost_per_1k_requests: exchanged(each.cost_per_1k_requests),
    cost_per_1k_requests_at_capacity: exchanged(each.cost_per_1k_requests_at_capacity),
  }));
  return { ...recommendation, candidates };
}
