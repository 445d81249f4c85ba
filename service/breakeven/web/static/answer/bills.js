// The sums: each option's bill with where its prices came from, and the commands that serve and check it.

import { money, number, percent, quoted } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { contenders, ranked } from "./options.js";
import { fold, small } from "./section.js";
import { table } from "./table.js";

/** Enough to redo a line of up to 100,000 to within a cent or two. */
const QUANTITY_DIGITS = 10;
const PRICE_DIGITS = 8;

/** Above this, a unit price is rounded like any other amount. */
const LARGE_PRICE = 1000;

/**
 * @param {number} price
 * @param {string} currency
 */
const unitPrice = (price, currency) =>
  price >= LARGE_PRICE ? money(price, currency) : quoted(Number(price.toPrecision(PRICE_DIGITS)), currency);

/** @param {Api["Comparison"]} comparison */
export function bills(comparison) {
  const leading = contenders(comparison);
  const billsOf = (/** @type {boolean} */ isContender) =>
    ranked(comparison)
      .filter((option) => option.monthly_cost != null && leading.includes(option) === isContender)
      .map((option) => bill(option, comparison.currency));
  const others = billsOf(false);
  return html`<p class="note">A month is 730 hours. Unit prices are after discounts and exchange, and are rounded here.</p>
    ${billsOf(true)}
    ${others.length ? html`<div class="screen-only">${fold("The other options' sums", others)}</div>` : nothing}`;
}

/**
 * @param {Api["Option"]} option
 * @param {string} currency
 */
function bill({ title, lines, monthly_cost: total, one_off_cost: once }, currency) {
  const hasSeveralWorkloads = new Set(lines.map((line) => line.workload).filter(Boolean)).size > 1;
  const column = (/** @type {string} */ title, /** @type {(line: Api["Line"]) => unknown} */ cell) => ({
    title,
    cell,
    numeric: title !== "Item",
  });
  const columns = [
    column("Item", (line) =>
      hasSeveralWorkloads && line.workload ? `${line.name}, for ${line.workload}` : line.name,
    ),
    column("Quantity", (line) => [number(line.quantity, QUANTITY_DIGITS), small(`× ${line.unit}`)]),
    column("Unit price", ({ unit_price: price, list_price: list, discount }) => [
      unitPrice(price, currency),
      discount && list != null ? small(`${unitPrice(list, currency)} less ${percent(discount)}`) : null,
    ]),
    column("Amount", (line) => money(line.amount, currency)),
  ];
  const bySource = Map.groupBy(lines, sourceOf);
  const credit = (/** @type {[string, Api["Line"][]]} */ [words, group]) =>
    html`<p class="note">${bySource.size > 1 ? `${[...new Set(group.map((line) => line.name))].join(", ")}. ` : nothing}${words}</p>`;
  return html`<div class="bill">
    <div class="heading"><h3>${title}</h3><strong>${money(total, currency)}</strong></div>
    ${table(title, lines, columns)}
    ${once ? html`<p class="note">It also costs ${money(once, currency)} once, which is not in these lines.</p>` : nothing}
    ${[...bySource].map(credit)}
  </div>`;
}

/** @param {Api["Line"]} line */
function sourceOf({ price, source, source_date: date }) {
  const origin = source ?? (price ? "not stated" : "given with the question");
  return `Source: ${origin}${date ? `, ${date}` : ""}.`;
}

/** @param {Api["Comparison"]} comparison */
export function commands(comparison) {
  const options = ranked(comparison).filter((option) => option.serve_command);
  if (!options.length) return nothing;
  const command = (/** @type {string} */ label, /** @type {string | null} */ text) =>
    html`<pre tabindex="0" role="group" aria-label=${label}>${text}</pre>`;
  const content = options.map(
    (option) => html`<h3>${option.title}</h3>
      ${command(`Serve ${option.title}`, option.serve_command)}
      ${option.measure_command ? [html`<p class="note">Its speed is an estimate. This measures it:</p>`, command(`Measure ${option.title}`, option.measure_command)] : nothing}`,
  );
  return html`<details id="serving"><summary>The commands that serve them</summary>${content}</details>`;
}
