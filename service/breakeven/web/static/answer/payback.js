// The options over the horizon: cash spent, present value, and when self-hosting pays back.

import { axisMoney, money, number } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { lineChart } from "./chart.js";
import { contenders, horizonLength, optionSeries, titleOf } from "./options.js";
import { fold, note, section } from "./section.js";
import { table } from "./table.js";
import { yearsTable } from "./years.js";

/** @param {Api["Comparison"]} comparison */
export function payback(comparison) {
  const { horizon } = comparison;
  if (!horizon?.options.length) return nothing;
  const names = contenders(comparison).map(({ name }) => name);
  const flows = horizon.options.toSorted((one, other) => one.npv - other.npv);
  const years = (/** @type {boolean} */ isContender) =>
    flows
      .filter(({ option }) => names.includes(option) === isContender)
      .map((flow) => yearsTable(comparison, flow));
  const [leading, others] = [years(true), years(false)];
  return section(
    "payback",
    "Over the horizon",
    leading,
    note(
      "Cash includes purchases and one-off costs, less resales. Present cost discounts each month's cash.",
    ),
    cashChart(comparison, horizon.options),
    fold(
      "Every option's totals and payback",
      totalsTable(comparison, flows),
      paybackTable(comparison, horizon.payback),
    ),
    others.length
      ? html`<div class="screen-only">${fold("The other options by year", others)}</div>`
      : nothing,
  );
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["CashFlow"][]} flows
 */
function cashChart(comparison, flows) {
  const pointsOf = (/** @type {string} */ name) => {
    const months = flows.find(({ option }) => option === name)?.months ?? [];
    return [{ x: 0, y: 0 }, ...months.map(({ month, cumulative_cash_cost: y }) => ({ x: month, y }))];
  };
  return lineChart({
    title: "Cash spent so far",
    description: `One line for each option, over ${horizonLength(comparison)}. The tables give the totals.`,
    series: optionSeries(comparison, pointsOf),
    x: { title: "Month", format: number },
    y: {
      title: "Cash",
      format: (/** @type {number} */ cash) => axisMoney(cash, comparison.currency),
      exact: (/** @type {number} */ cash) => money(cash, comparison.currency),
    },
  });
}

/**
 * Every fleet is paired with every API, which is too much to read. This keeps the pairs that hold the winner
 * or the baseline, and those that set a commitment against renting.
 * @param {Api["Comparison"]} comparison
 * @param {Api["Payback"][]} pairs
 */
function paybackTable(comparison, pairs) {
  const { option, baseline } = comparison.verdict;
  const shown = pairs
    .filter(
      ({ self_hosted: fleet, hosted, against }) =>
        against === "rented" || [option, baseline].some((name) => name === fleet || name === hosted),
    )
    .sort((one, other) => other.npv_saving - one.npv_saving);
  if (!shown.length) return nothing;
  return html`<h3>Payback</h3>
    ${table("Payback", shown, [
      { title: "Option", cell: (pair) => titleOf(comparison, pair.self_hosted) },
      { title: "Against", cell: (pair) => titleOf(comparison, pair.hosted) },
      {
        title: "Pays back",
        cell: ({ payback_month: month }) =>
          month ? `Month ${month}` : `Not in ${horizonLength(comparison)}`,
      },
      { title: "Present saving", numeric: true, cell: (pair) => money(pair.npv_saving, comparison.currency) },
    ])}
    ${note("Payback is when self-hosting catches up in cash, renewals aside. A negative saving is a loss.")}`;
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["CashFlow"][]} flows
 */
function totalsTable(comparison, flows) {
  const amount = (
    /** @type {string} */ title,
    /** @type {"total_cash_cost" | "residual_value" | "remaining_commitment" | "npv"} */ key,
  ) => ({
    title,
    numeric: true,
    hidden: !flows.some((flow) => flow[key]),
    cell: (/** @type {Api["CashFlow"]} */ flow) => money(flow[key], comparison.currency),
  });
  return html`<h3>Totals over ${horizonLength(comparison)}</h3>
    ${table(
      "Totals over the horizon",
      flows,
      [
        { title: "Option", cell: (flow) => titleOf(comparison, flow.option) },
        amount("Cash", "total_cash_cost"),
        amount("Value left", "residual_value"),
        amount("Still owed", "remaining_commitment"),
        amount("Present cost", "npv"),
      ],
      (flow) => flow.option === comparison.verdict.option,
    )}`;
}
