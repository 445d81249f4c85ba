// What a saved comparison was asked, in words.

import { bullets } from "./dom.js";
import { counted, duration, listed, number, percent, traffic } from "./format.js";

const SLO_LIMITS = {
  latency_ms: "in all",
  ttft_ms: "to the first token",
  tpot_ms: "per token",
  queue_ms: "in the queue",
};

export function inputs({ workloads, self_hosted: fleets, search, horizon }, result) {
  const rates = Object.entries(result.exchange_rates).map(
    ([code, rate]) => `1 ${code} = ${rate} ${result.currency}`,
  );
  return bullets(
    [
      ...workloads.map(workloadWords),
      ...new Set(fleets.map(({ profile }) => profileWords(profile))),
      search && `The catalog was searched for ways to run ${search.model}.`,
      horizon && horizonWords(horizon),
      rates.length > 0 && `Exchange rates: ${listed(rates)}.`,
    ].filter(Boolean),
  );
}

function workloadWords(workload) {
  if (typeof workload === "string") return `Traffic: the stored workload ${workload}.`;
  const { requests_per_s: perS, requests_per_month: perMonth, slo } = workload;
  const limits = Object.entries(SLO_LIMITS)
    .filter(([field]) => slo?.[field] != null)
    .map(([field, words]) => `${duration(slo[field])} ${words}`);
  return [
    `Traffic${workload.name ? ` (${workload.name})` : ""}: ${workload.kind} work`,
    `, ${perS == null ? `${number(perMonth)} requests a month` : traffic(perS)}`,
    `, of ${number(workload.input_tokens, 5)} tokens in and ${number(workload.output_tokens, 5)} out`,
    workload.hourly_shape && ", varying by the hour",
    workload.peak_factor > 1 && `, with peaks of ${number(workload.peak_factor)} times the mean`,
    workload.deadline_hours && `, due within ${counted(workload.deadline_hours, "hour")}`,
    limits.length > 0 && `. ${slo.percentile}% of requests must take at most ${listed(limits)}`,
    ".",
  ]
    .filter(Boolean)
    .join("");
}

function profileWords(profile) {
  if (typeof profile === "string") return `Speed: the stored profile ${profile}.`;
  const { curve, name, gpus } = profile;
  const kinds = {
    measured: () => counted(curve.points.length, "benchmark run"),
    power_law: () =>
      `a formula, ${number(curve.single_request_tokens_per_s)} tokens a second × batch size ^ ${curve.exponent}`,
  };
  const origin = kinds[curve.type]?.() ?? "an estimate, not a measurement";
  return `Speed${name ? ` of ${name}` : ""}: ${origin}, on ${counted(gpus ?? 1, "GPU")} per replica.`;
}

function horizonWords(horizon) {
  const trends = [
    `traffic changes by ${percent(horizon.traffic_growth_per_year)}`,
    `hosted prices by ${percent(horizon.hosted_price_change_per_year)}`,
    `hardware prices by ${percent(horizon.hardware_price_change_per_year)}`,
  ];
  const discount = percent(horizon.discount_rate_per_year);
  return `Horizon: ${counted(horizon.months, "month")}, discounted at ${discount} a year. Each year, ${listed(trends)}.`;
}
