// What moved since the version before: whether the winner held, why, and then the costs.

import { counted, money, percent } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { titleOf } from "../answer/options.js";
import { bullets, fold, section } from "../answer/section.js";
import { fieldAt, inWords } from "../question/fields.js";
import { keysOf } from "../question/paths.js";

const CAUSES_IN_VIEW = 5;

/**
 * @param {Api["Scenario"]} before
 * @param {Api["Scenario"]} after
 */
export function whatMoved({ version, result: before }, { changes, causes, result: after }) {
  const title = (/** @type {string | null} */ name) =>
    titleOf(after, name) ?? titleOf(before, name) ?? "none";
  const [was, now] = [before.verdict.option, after.verdict.option];
  const costs = changes.filter(({ code }) => code === "monthly_cost" || code === "npv");
  const { winners = [], others = [] } = Object.groupBy(costs, ({ option }) =>
    option === was || option === now ? "winners" : "others",
  );
  const costLine = (/** @type {Api["Change"]} */ change) =>
    `${title(change.option)}: ${costInWords(change, before, after)}.`;
  const reasons = causes.map(({ detail, edit }) => (edit ? editInWords(edit) : detail));
  const rest = [...reasons.splice(CAUSES_IN_VIEW), ...others.map(costLine)];
  return section(
    "changes",
    `What moved since version ${version}`,
    was === now
      ? html`<p><strong>The winner held</strong>: ${title(now)}.${costs.length ? "" : " No option's cost moved."}</p>`
      : html`<p class="caution"><strong>The winner changed</strong> from ${title(was)} to ${title(now)}.</p>`,
    reasons.length + winners.length ? bullets([...reasons, ...winners.map(costLine)]) : nothing,
    rest.length
      ? html`<div class="screen-only">${fold(counted(rest.length, "other change"), bullets(rest))}</div>`
      : nothing,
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
  if (after == null) return `it cost ${was} ${period}`;
  if (before == null) return `it now costs ${now} ${period}`;
  if (difference == null) return `from ${was} to ${now} ${period}, in another currency`;
  const [sign, size] = [difference > 0 ? "+" : "−", Math.abs(difference)];
  const share = before > 0 ? ` (${sign}${percent(size / before)})` : "";
  return `${sign}${money(size, later.currency)} ${period}${share}, from ${was} to ${now}`;
}

/**
 * The service names an input by its key, and the pages by its control's label.
 * @param {Api["Change"]} edit
 */
function editInWords({ field: path, subject, detail, before, after, before_label, after_label }) {
  const isWholeItem = subject && keysOf(path ?? "").length === 2;
  if (isWholeItem && !(before_label && after_label)) return detail;
  const field = fieldAt(path ?? "");
  const [was, now] = [before ?? before_label, after ?? after_label].map((value) => inWords(field, value));
  const values = was === now ? "" : ` from ${was} to ${now}`;
  return `“${field.label}”${subject ? ` of ${subject}` : ""} was changed${values}.`;
}
