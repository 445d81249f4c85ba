// The volume at which the verdict would change, and each option's cost against volume.

import { axisMoney, counted, money, number, SECONDS_PER_MONTH, traffic } from "/static/format.js";
import { lineChart } from "./chart.js";
import { optionSeries, titleOf } from "./options.js";
import { small } from "./section.js";

/** An answer gives every volume as a rate. A job's rate is its requests, spread over one month. */
const JOB = {
  title: "The job's cost against its size",
  x: "Requests in the job",
  y: "Cost",
  scale: SECONDS_PER_MONTH,
  inWords: (/** @type {number} */ rate) => `A job of ${counted(rate * SECONDS_PER_MONTH, "request")}`,
};
const TRAFFIC = {
  title: "Monthly cost against volume",
  x: "Requests a second",
  y: "Cost a month",
  scale: 1,
  inWords: traffic,
};

/** @param {Api["Comparison"]} comparison */
const volumeOf = ({ verdict }) => (verdict.period === "job" ? JOB : TRAFFIC);

/**
 * @param {Api["Comparison"]} comparison
 * @param {number} rate
 */
export function breakEvenOf(comparison, rate) {
  const side = rate < comparison.requests_per_s ? "below" : "above";
  const baseline = titleOf(comparison, comparison.verdict.baseline);
  return [volumeOf(comparison).inWords(rate), small(`Just ${side} that, ${baseline} costs less.`)];
}

/** @param {Api["Comparison"]} comparison */
export function volumeChart(comparison) {
  const { chart, currency, verdict } = comparison;
  const volume = volumeOf(comparison);
  const rates = chart.requests_per_s;
  const pointsOf = (/** @type {string} */ name) => {
    const costs = chart.series.find(({ option }) => option === name)?.monthly_costs ?? [];
    return costs.map((y, at) => ({ x: rates[at] * volume.scale, y }));
  };
  const mark = (/** @type {string} */ label, /** @type {number | null} */ rate) =>
    rate != null && rates[0] <= rate && rate <= rates[rates.length - 1]
      ? [{ x: rate * volume.scale, label: `${label} ${number(rate * volume.scale)}` }]
      : [];
  // The lines are bills. A job's or a horizon's break-even counts more than those, so it is not where they cross.
  const breakEven = verdict.period === "month" ? verdict.break_even_requests_per_s : null;
  return lineChart({
    title: volume.title,
    description: `One line for each of ${counted(chart.series.length, "option")}. The table of options gives today's costs.`,
    series: optionSeries(comparison, pointsOf),
    x: { title: volume.x, format: number, log: true },
    y: {
      title: volume.y,
      format: (/** @type {number} */ amount) => axisMoney(amount, currency),
      exact: (/** @type {number} */ amount) => money(amount, currency),
      log: true,
    },
    marks: [...mark("Today", comparison.requests_per_s), ...mark("Break-even", breakEven)],
  });
}
