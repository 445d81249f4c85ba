// The options over the horizon: cash spent, present value, and when self-hosting pays back.

import { lineChart } from "./charts.js";
import { el, note, table } from "./dom.js";
import { axisMoney, counted, money, number } from "./format.js";
import { optionSeries } from "./options.js";
import { pairTables, rankedPairs } from "./pairs.js";

const lengthOf = (horizon) => counted(horizon.options[0].months.length, "month");

export function horizonVerdict(comparison) {
  const { horizon, cheapest, currency } = comparison;
  const winner = horizon?.options.find(({ option }) => option === horizon.cheapest);
  if (!winner) return null;
  const agrees = winner.option === cheapest;
  const [pair] = rankedPairs(comparison, horizon.payback);
  const outcome = pair?.payback_month
    ? `pays back in month ${pair.payback_month}`
    : "does not pay back in that time";
  return el(
    "p",
    { class: !agrees && "caution" },
    `Over ${lengthOf(horizon)}, ${agrees ? "" : "however, "}${winner.option} has the lowest present cost: `,
    `${money(winner.npv, currency)}.`,
    pair && ` ${pair.self_hosted} ${outcome}, against ${pair.hosted}.`,
  );
}

export function payback(comparison) {
  const { horizon, currency } = comparison;
  if (!horizon?.options.length)
    return note("This scenario was saved without a horizon, so it has no payback.");
  const amount = (title, name) => ({ title, numeric: true, cell: (row) => money(row[name], currency) });
  const pairs = rankedPairs(comparison, horizon.payback);
  const when = ({ payback_month: month }) =>
    month == null ? `Not in ${lengthOf(horizon)}` : `Month ${month}`;
  return [
    cashChart(comparison),
    pairs.length > 0 && [
      pairTables(pairs, [{ title: "Pays back", cell: when }, amount("Present saving", "npv_saving")]),
      note("Payback is when self-hosting catches up in cash, renewals aside. A negative saving is a loss."),
    ],
    el("h3", {}, `Totals over ${lengthOf(horizon)}`),
    table(
      "Totals over the horizon",
      [
        { title: "Option", cell: (flow) => flow.option },
        amount("Cash", "total_cash_cost"),
        horizon.options.some((flow) => flow.residual_value) && amount("Value left", "residual_value"),
        amount("Present cost", "npv"),
      ],
      horizon.options.toSorted((one, other) => one.npv - other.npv),
      (flow) => flow.option === horizon.cheapest,
    ),
  ];
}

function cashChart(comparison) {
  const { horizon, currency } = comparison;
  const monthsOf = new Map(horizon.options.map((flow) => [flow.option, flow.months]));
  const pointsOf = (name) => [
    { x: 0, y: 0 },
    ...(monthsOf.get(name) ?? []).map(({ month, cumulative_cash_cost: y }) => ({ x: month, y })),
  ];
  return lineChart({
    title: "Cash spent so far",
    description: `One line for each option, over ${lengthOf(horizon)}. The tables give the totals.`,
    series: optionSeries(comparison, pointsOf),
    x: { title: "Month", format: number },
    y: { title: "Cash", format: (cash) => axisMoney(cash, currency), exact: (cash) => money(cash, currency) },
  });
}
