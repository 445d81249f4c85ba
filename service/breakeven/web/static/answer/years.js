// An option's horizon year by year, so that its total can be checked on paper.

import { money, number } from "/static/format.js";
import { html } from "/vendor/lit-html.js";
import { titleOf } from "./options.js";
import { table } from "./table.js";

/** @typedef {{period: string, servers?: number, signed?: number, cash?: number, present?: number}} Row */

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * How many servers are bought or reserved in these months, renewals included.
 * @param {Api["Month"][]} months
 */
export const serversSignedFor = (months) => sum(months.map((month) => month.new_servers ?? 0));

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["CashFlow"]} flow
 */
export function yearsTable(comparison, flow) {
  const { months, npv, total_cash_cost: cash, residual_value: left } = flow;
  const years = [...Map.groupBy(months, ({ month }) => Math.ceil(month / 12))].map(yearOf);
  const isDiscounted = months.some(({ discount_factor: factor }) => (factor ?? 1) !== 1);
  /** @type {Row} */
  const total = { period: "Total", signed: serversSignedFor(months), cash, present: npv };
  const worth = {
    period: `Less the ${money(left, comparison.currency)} that is still in hand at the end`,
    present: npv - sum(years.map(({ present }) => present ?? 0)),
  };
  /** @type {(title: string, key: "servers" | "signed" | "cash" | "present", hidden?: boolean) => import("./table.js").Column<Row>} */
  const column = (title, key, hidden) => ({
    title,
    hidden,
    numeric: true,
    cell: (row) =>
      ["cash", "present"].includes(key) ? money(row[key], comparison.currency) : number(row[key]),
  });
  // An answer of an earlier release does not say how its months were discounted.
  const isCheckable = months.every(({ discount_factor: factor }) => factor != null);
  const title = titleOf(comparison, flow.option);
  return html`<div class="years"><h3>${title}</h3>
    ${table(
      `${title}, by year`,
      [...years, ...(left && isCheckable ? [worth] : []), total],
      [
        { title: "Period", cell: ({ period }) => period },
        column("Most servers", "servers", !years.some(({ servers }) => servers)),
        column("Bought or reserved", "signed", !total.signed),
        column("Cash", "cash"),
        column("Present cost", "present", !(isCheckable && (isDiscounted || left))),
      ],
      (row) => row === total,
    )}</div>`;
}

/**
 * @param {[number, Api["Month"][]]} year
 * @returns {Row}
 */
const yearOf = ([year, months]) => ({
  period: months.length === 12 ? `Year ${year}` : `Year ${year}, to month ${months[months.length - 1].month}`,
  servers: Math.max(...months.map(({ servers }) => servers ?? 0)),
  signed: serversSignedFor(months),
  cash: sum(months.map(({ cash_cost: cash }) => cash)),
  present: sum(months.map(({ cash_cost: cash, discount_factor: factor }) => cash * (factor ?? 1))),
});
