// The charts of the batch size to run against the other sizes.

import { COLORS } from "./charts.js";
import { axisMoney, capitalized, counted, duration, number } from "./format.js";

/** A memory ceiling further past the largest size than this would squeeze the curve, so it is only told. */
const MEMORY_REACH = 16;

/** Most sizes lie just under the SLO, so the labels of the marks need room above it. */
const HEADROOM = 1.6;

const LATENCIES = {
  latency_ms: "latency",
  ttft_ms: "time to first token",
  tpot_ms: "time per output token",
  queue_ms: "time in the queue",
  first_answer_ms: "time to the first answer",
  stall_ms: "longest stall",
};

export function sizeCharts(recommendation, slo) {
  const { candidates } = recommendation;
  const shared = sizeAxis(recommendation);
  const latencies = Object.keys(LATENCIES).filter((field) => field === "latency_ms" || slo[field] != null);
  return [
    candidates[0].currency ? costChart(recommendation, shared) : throughputChart(recommendation, shared),
    ...latencies.map((field) => latencyChart(recommendation, shared, field, slo)),
  ].filter(Boolean);
}

export function landmarks({ knee_batch_size: knee, memory, candidates }) {
  return [
    knee
      ? `The knee, beyond which doubling the size saves under 10%, is at ${knee}.`
      : "The knee, beyond which doubling the size saves under 10%, is not within these sizes.",
    memory
      ? `Memory holds ${counted(memory.max_sequences, "request")} at once.`
      : "The memory ceiling is not known.",
    "The SLO (service-level objective) is your set of latency targets.",
    candidates.some((each) => each.meets_slo === false) && "Hollow points miss the SLO.",
  ]
    .filter(Boolean)
    .join(" ");
}

function sizeAxis(recommendation) {
  const { recommended, knee_batch_size: knee, memory, candidates } = recommendation;
  const ceiling = memory?.max_sequences;
  const marks = [
    ceiling > 0 &&
      ceiling <= MEMORY_REACH * candidates.at(-1).batch_size && {
        x: ceiling,
        label: `Memory ceiling ${number(ceiling)}`,
        color: COLORS.hosted[0],
      },
    recommended && {
      x: recommended.batch_size,
      label: `Run ${recommended.batch_size}`,
      color: COLORS.selfHosted[0],
    },
    knee && { x: knee, label: `Knee ${knee}` },
  ].filter(Boolean);
  return {
    x: { title: "Batch size", format: number, log: true, doubling: true, reach: marks.map(({ x }) => x) },
    marks,
    description: `${landmarks(recommendation)} The table of sizes gives the figures.`,
  };
}

function bySize({ candidates, recommended }, label, valueOf) {
  const color = COLORS.selfHosted[0];
  return {
    label,
    color,
    points: candidates.map((each) => ({
      x: each.batch_size,
      y: valueOf(each) ?? null,
      remark: `, on ${counted(each.replicas, "replica")}`,
    })),
    style: {
      pointRadius: candidates.map((each) => (each.batch_size === recommended?.batch_size ? 5.5 : 3.5)),
      pointBackgroundColor: candidates.map((each) => (each.meets_slo === false ? "#fff" : color)),
    },
  };
}

const secondary = (series) => ({ ...series, color: COLORS.selfHosted[1], dashed: true, style: {} });

function costChart(recommendation, shared) {
  const { currency } = recommendation.candidates[0];
  return {
    ...shared,
    title: "Cost against batch size",
    series: [
      bySize(recommendation, "At your load", (each) => each.cost_per_1k_requests),
      secondary(bySize(recommendation, "At capacity", (each) => each.cost_per_1k_requests_at_capacity)),
    ],
    y: { title: "Per 1,000 requests", format: (amount) => axisMoney(amount, currency), log: true },
  };
}

function throughputChart(recommendation, shared) {
  return {
    ...shared,
    title: "Throughput against batch size",
    series: [bySize(recommendation, "One replica", (each) => each.output_tokens_per_s)],
    y: { title: "Output tokens a second", format: number, log: true },
  };
}

/** The answer has three times at any percentile. The others are at p95, unless the SLO's is a usual one. */
function latencyChart(recommendation, shared, field, { percentile = 95, [field]: limit }) {
  const isAtSlo = ["latency_ms", "ttft_ms", "tpot_ms"].includes(field);
  const shown = isAtSlo || [50, 90, 99].includes(percentile) ? `p${percentile}` : "p95";
  const series = bySize(recommendation, shown, (each) => (isAtSlo ? each.at_percentile?.[field] : each[field]?.[shown]));
  if (series.points.every(({ y }) => y == null)) return null;
  const slo = `SLO ${duration(limit)}${shown === `p${percentile}` ? "" : ` at p${percentile}`}`;
  const limits = limit == null ? [] : [limit];
  return {
    ...shared,
    title: `${shown} ${LATENCIES[field]} against batch size`,
    description: limits.length ? `${slo}. ${shared.description}` : shared.description,
    series: field === "latency_ms" ? [series, unqueued(recommendation)].filter(Boolean) : [series],
    y: { title: capitalized(LATENCIES[field]), format: duration, log: true, reach: limits.map((ms) => ms * HEADROOM) },
    marks: [...shared.marks, ...limits.map((y) => ({ y, label: slo, color: COLORS.limit }))],
  };
}

/** Larger batches slow each request, and smaller ones make it wait. This line shows the first alone. */
function unqueued(recommendation) {
  if (recommendation.candidates.some((each) => each.task_latency_ms)) return null;
  const served = ({ latency_ms: latency, queue_ms: queue }) => latency && latency.mean - queue.mean;
  return secondary(bySize(recommendation, "Mean without the queue", served));
}
