// The batch size to run: against the other sizes, where its latency goes, and the engines' settings for it.

import { COLORS } from "/static/charts.js";
import { duration, NONE, number, unitCost } from "/static/format.js";
import { landmarks, sizeCharts } from "/static/recommendation.js";
import { html, nothing } from "/vendor/lit-html.js";
import { lineChart, swatch } from "../answer/chart.js";
import { figures, fold, note, small } from "../answer/section.js";
import { table } from "../answer/table.js";

/** @import { Column } from "../answer/table.js" */

const PARTS = /** @type {const} */ ([
  { key: "queue", label: "Waiting in the queue", color: COLORS.hosted[0] },
  { key: "prefill", label: "Reading the prompt", color: COLORS.selfHosted[1] },
  { key: "decode", label: "Writing the reply", color: COLORS.selfHosted[0] },
  { key: "overhead", label: "Overhead", color: COLORS.faint },
]);

/** @type {Record<string, string>} */
const ENGINES = {
  vllm: "vLLM",
  sglang: "SGLang",
  trtllm: "TensorRT-LLM",
  triton: "Triton",
  llama_cpp: "llama.cpp",
};

/**
 * @param {Api["Recommendation"]} recommendation
 * @param {Tree} [slo]
 */
export function sizeDetails(recommendation, slo = {}) {
  const { candidates, recommended: best } = recommendation;
  if (!candidates.length) return note("No size can run, so there is nothing to draw.");
  return html`${note(`${landmarks(recommendation)} Each size runs on the replicas that it needs to meet the SLO.`)}
    <div class="charts">${sizeCharts(recommendation, slo).map(lineChart)}</div>
    ${candidates[0].currency ? note("Costs are for the servers alone. At capacity, GPUs that hold no replica are not counted.") : nothing}
    <details><summary>The sizes as a table</summary>${sizesTable(recommendation, slo.percentile ?? 95)}</details>
    ${best ? latencyParts(best) : nothing}
    ${engineSettings(recommendation)}`;
}

/**
 * @param {Api["Recommendation"]} recommendation
 * @param {number} percentile
 */
function sizesTable({ candidates, recommended }, percentile) {
  const { currency } = candidates[0];
  /** @type {(title: string, cell: (size: (typeof candidates)[0]) => unknown, hidden?: boolean) => Column<(typeof candidates)[0]>} */
  const figure = (title, cell, hidden) => ({ title, cell, hidden, numeric: true });
  const latency = (/** @type {string} */ words, /** @type {"latency_ms" | "ttft_ms" | "tpot_ms"} */ field) =>
    figure(`p${percentile} ${words}`, (size) =>
      size.stable ? duration(size.at_percentile?.[field]) : "Overloaded",
    );
  return table(
    "Batch sizes",
    candidates,
    [
      { title: "Batch size", cell: (size) => [size.batch_size, small(size.basis)] },
      figure("Replicas", (size) => number(size.replicas)),
      figure("Idle GPUs", (size) => number(size.idle_gpus), !candidates.some((size) => size.idle_gpus)),
      figure("Tokens a second", (size) => number(size.output_tokens_per_s)),
      latency("latency", "latency_ms"),
      latency("first token", "ttft_ms"),
      latency("per token", "tpot_ms"),
      figure("SLO", ({ meets_slo: isMet }) => (isMet == null ? NONE : isMet ? "Met" : "Missed")),
      figure("Per 1,000", (size) => unitCost(size.cost_per_1k_requests, currency), !currency),
      figure("At capacity", (size) => unitCost(size.cost_per_1k_requests_at_capacity, currency), !currency),
    ],
    (size) => size.batch_size === recommended?.batch_size,
  );
}

/** @param {Api["Recommended"]} best */
function latencyParts({ breakdown_ms: parts, latency_ms: latency }) {
  if (!parts || !latency) return nothing;
  const stretches = PARTS.filter(({ key }) => parts[key] > 0).map(
    ({ key, color }) =>
      html`<span style="background: ${color}; width: ${(100 * parts[key]) / latency.mean}%"></span>`,
  );
  /** @type {(part: (typeof PARTS)[number]) => [unknown, string]} */
  const partOf = ({ key, label, color }) => [[swatch(color, "block"), label], duration(parts[key])];
  return fold(
    "Where the mean latency goes",
    html`<figure id="latency-parts">
      <div class="stack" aria-hidden="true">${stretches}</div>
      ${figures([...PARTS.map(partOf), ["In all", duration(latency.mean)]])}
    </figure>`,
  );
}

/** @param {Api["Recommendation"]} recommendation */
function engineSettings({ engine_flags: flags }) {
  if (!flags) return nothing;
  const settings = Object.entries(flags)
    .filter(([, text]) => text)
    .map(([engine, text]) => html`<h3>${ENGINES[engine] ?? engine}</h3><pre>${text}</pre>`);
  return html`<details><summary>Engine settings for this size</summary>${settings}</details>`;
}
