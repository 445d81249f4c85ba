// Monthly cost against volume, and the volumes at which self-hosting is cheaper.

import { COLORS, lineChart, swatch } from "./charts.js";
import { el, note, small } from "./dom.js";
import { axisMoney, capitalized, counted, listed, money, number } from "./format.js";
import { optionSeries } from "./options.js";
import { pairTables, rankedPairs } from "./pairs.js";

const MOST_RANGES = 4;

/** One sentence, on the cheapest option of each kind. */
export function breakEvenVerdict(comparison) {
  const [pair] = rankedPairs(comparison, comparison.break_even);
  if (!pair) return null;
  const claim = pair.cheaper_at.length
    ? `is the cheaper of the two ${ranges(pair)} requests a second`
    : `is ${ranges(pair)} the cheaper of the two`;
  return el("p", {}, `Self-hosting ${claim}${pair.approximate ? ", roughly" : ""}.`);
}

export function breakEven(comparison) {
  if (!comparison.chart.series.length) return note("No option has a cost, so there is nothing to draw.");
  const pairs = rankedPairs(comparison, comparison.break_even);
  const column = {
    title: "Cheaper at (requests a second)",
    cell: (pair) => [
      capitalized(ranges(pair)),
      pair.unresolved && small(`Too close to call ${range(pair.unresolved)}.`),
      pair.approximate && small("Approximate: capacity was found for today's volume."),
    ],
  };
  return [
    volumeChart(
      comparison,
      pairs.find((pair) => pair.cheaper_at.length),
    ),
    pairs.length
      ? pairTables(pairs, column)
      : note("A break-even needs a self-hosted and a hosted option that both have a cost."),
  ];
}

function volumeChart(comparison, shaded) {
  const { chart, currency } = comparison;
  const rates = chart.requests_per_s;
  const costsOf = new Map(chart.series.map((series) => [series.option, series.monthly_costs]));
  const bands = (shaded?.cheaper_at ?? [])
    .map((range) => ({ from: range.from_requests_per_s, to: range.to_requests_per_s }))
    .filter(({ from, to }) => from < rates.at(-1) && (to ?? Infinity) > rates[0]);
  return lineChart({
    title: "Monthly cost against volume",
    description:
      `One line for each of ${counted(chart.series.length, "option")}, from ${number(rates[0])} to ` +
      `${number(rates.at(-1))} requests a second. The tables give today's costs and the break-even ranges.`,
    caption: bands.length > 0 && [
      swatch(COLORS.band, "block"),
      `Shaded where ${shaded.self_hosted} costs less than ${shaded.hosted}.`,
    ],
    series: optionSeries(comparison, (name) => costsOf.get(name).map((y, at) => ({ x: rates[at], y }))),
    x: { title: "Requests a second", format: number, log: true },
    y: {
      title: "Cost a month",
      format: (amount) => axisMoney(amount, currency),
      exact: (amount) => money(amount, currency),
      log: true,
    },
    marks: [{ x: comparison.requests_per_s, label: `Today ${number(comparison.requests_per_s)}` }],
    bands,
  });
}

function ranges({ cheaper_at: intervals, unresolved }) {
  if (!intervals.length) return unresolved ? "never clearly" : "never";
  const words = intervals.map(range);
  const between = words.length - (MOST_RANGES - 1);
  if (between > 1) words.splice(MOST_RANGES - 2, between, `in ${between} more ranges`);
  return listed(words);
}

function range({ from_requests_per_s: from, to_requests_per_s: to }) {
  if (to == null) return `above ${number(from, 4)}`;
  return from ? `from ${number(from, 4)} to ${number(to, 4)}` : `below ${number(to, 4)}`;
}
