// What moved since the version before: first whether the winner held, then costs, then their causes.

import { money, number, percent } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { unitPrice } from "../answer/bills.js";
import { optionNamed, titleOf } from "../answer/options.js";
import { bullets, section } from "../answer/section.js";
import { fieldAt, inWords } from "../question/fields.js";
import { keysOf } from "../question/paths.js";

const MOST_CAUSES = 30;

/** The changes that the first line sums up. */
const WINNERS = ["cheapest", "horizon_cheapest"];
const COSTS = ["monthly_cost", "npv", "option_added", "option_removed"];

/** @type {Record<string, string>} */
const PARTS = { workloads: "workload", self_hosted: "setup", hosted: "API" };

/**
 * @param {Api["Scenario"]} before
 * @param {Api["Scenario"]} after
 */
export function whatMoved({ version, result: before }, { changes, result: after }) {
  const title = (/** @type {string | null} */ name) =>
    titleOf(after, name) ?? titleOf(before, name) ?? "none";
  const [was, now] = [before.verdict.option, after.verdict.option];
  const costs = changes
    .filter(({ code }) => COSTS.includes(code))
    .map((change) => `${title(change.option)}: ${costInWords(change, before, after)}.`);
  const causes = changes
    .filter(({ code }) => ![...WINNERS, ...COSTS].includes(code))
    .map((change) => causeInWords(change, after, title));
  const untold = causes.splice(MOST_CAUSES).length;
  return section(
    "changes",
    `What moved since version ${version}`,
    was === now
      ? html`<p><strong>The winner held</strong>: ${title(now)}.</p>`
      : html`<p class="caution"><strong>The winner changed</strong> from ${title(was)} to ${title(now)}.</p>`,
    costs.length ? bullets(costs) : html`<p>No option's cost moved.</p>`,
    causes.length ? [html`<h3>In detail</h3>`, bullets(causes)] : nothing,
    untold ? html`<p class="note">There are ${untold} more.</p>` : nothing,
  );
}

/**
 * @param {Api["Change"]} change
 * @param {Api["Comparison"]} earlier
 * @param {Api["Comparison"]} later
 */
function costInWords({ code, before, after, difference }, earlier, later) {
  const bill = later.verdict.period === "job" ? "for the job" : "a month";
  const period = code === "npv" ? "over the horizon" : bill;
  const [was, now] = [money(before, earlier.currency), money(after, later.currency)];
  if (after == null) {
    const news = code === "option_removed" ? "no longer an option" : "cannot serve this traffic";
    return before == null ? news : `${news}. It cost ${was} ${period}`;
  }
  if (before == null)
    return `${code === "option_added" ? "new" : "can serve this again"}, at ${now} ${period}`;
  if (difference == null) return `from ${was} to ${now} ${period}, in another currency`;
  const [sign, size] = [difference > 0 ? "+" : "−", Math.abs(difference)];
  const share = before > 0 ? ` (${sign}${percent(size / before)})` : "";
  return `${sign}${money(size, later.currency)} ${period}${share}, from ${was} to ${now}`;
}

/**
 * @param {Api["Change"]} change
 * @param {Api["Comparison"]} result
 * @param {(name: string | null) => string} title
 */
function causeInWords(change, result, title) {
  const { option, before, after } = change;
  const range = (/** @type {(figure: number) => string} */ words, none = "none") =>
    `from ${before == null ? none : words(before)} to ${after == null ? none : words(after)}`;
  const pair = `${title(option)} against ${title(change.after_label)}`;
  switch (change.code) {
    case "unit_price": {
      const line = optionNamed(result, option)?.lines.find(
        (each) => each.code === change.line && each.workload === change.workload && each.unit_price === after,
      );
      return `${title(option)}: ${line?.name ?? "A unit price"} went ${range((price) => unitPrice(price, result.currency))} per ${change.unit}.`;
    }
    case "payback_month":
      return `${pair}: payback went ${range((month) => `month ${month}`, "never")}.`;
    case "break_even":
      return `${pair}: the break-even went ${range((rate) => `${number(rate, 4)} requests a second`, "never")}.`;
    case "input": {
      const path = change.field ?? "";
      const field = fieldAt(path);
      const [list = "", at] = keysOf(path);
      const where = PARTS[list] && at ? ` of ${PARTS[list]} ${Number(at) + 1}` : "";
      const [was, now] = [before ?? change.before_label, after ?? change.after_label].map((value) =>
        inWords(field, value),
      );
      return `“${field.label}”${where} was changed from ${was} to ${now}.`;
    }
    default:
      return change.detail;
  }
}
