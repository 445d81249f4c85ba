// A deployment's plan against its invoice, month by month.

import { money } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { note } from "../answer/section.js";
import { table } from "../answer/table.js";

/** @typedef {Api["VarianceRow"]} Row */

/** @type {Record<string, string>} */
const CAUSES = {
  planned: "Planned",
  traffic: "Traffic",
  fleet: "Fleet size",
  price: "Price",
  unused_commitment: "Unused commitment",
  other: "Other costs",
};

/** @param {Row[]} month */
const nameOf = ([{ month_start }]) =>
  new Date(month_start).toLocaleDateString("en-US", { month: "long", year: "numeric", timeZone: "UTC" });

/** @param {Row} row */
const amountOf = ({ cause, amount, currency }) =>
  `${cause !== "planned" && amount > 0 ? "+" : ""}${money(amount, currency)}`;

/**
 * @param {Api["Deployment"]} deployment
 * @param {Row[]} rows
 */
export function planAgainstInvoice({ plan, invoice }, rows) {
  if (!plan) {
    return html`<p>It has no plan. Give the deployment the saved report and the option that it carries out, and
      the tags of its rows in the cloud's invoice:</p>
      <pre>"plan": {"scenario": "REPORT", "option": "OPTION"}, "invoice": {"tags": {"fleet": "NAME"}}</pre>`;
  }
  const source = html`The plan is “${plan.option}” of <a href="/report#scenario=${plan.scenario}">its saved report</a>.`;
  if (!rows.length) {
    return html`<p>${source} No invoice has been imported for it.
      ${invoice ? "Import" : "Give the deployment the tags of its rows, and then import"} the cloud's FOCUS export:</p>
      <pre>breakeven import invoices FILE --url ${location.origin}</pre>`;
  }
  const months = [...Map.groupBy(rows, (row) => row.month_start).values()].reverse();
  const causes = Object.entries(CAUSES).map(([cause, title]) => ({
    title,
    numeric: true,
    cell: (/** @type {Row[]} */ month) => month.filter((row) => row.cause === cause).map(amountOf),
  }));
  const reasons = (/** @type {Row[]} */ month, /** @type {number} */ at) =>
    html`<details ?open=${at === 0}><summary>Why, in ${nameOf(month)}</summary>
      <ul>${month.map((row) => (row.amount || row.cause === "planned" ? html`<li><strong>${CAUSES[row.cause]}, ${amountOf(row)}.</strong> ${row.detail}</li>` : nothing))}</ul>
    </details>`;
  return [
    note(
      html`${source} Each month's plan covers the same days as its invoice, and the causes add up to the difference.`,
    ),
    table("Months", months, [
      { title: "Month", cell: nameOf },
      ...causes,
      {
        title: "Invoiced",
        numeric: true,
        cell: ([row]) => html`<strong>${money(row.invoiced_amount, row.currency)}</strong>`,
      },
    ]),
    months.map(reasons),
  ];
}
