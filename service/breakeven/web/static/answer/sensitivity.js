// How far each input moves the costs, and what it would take to change the winner.

import { capitalized, counted, duration, listed, money, number, percent, spaced } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { priced, titleOf } from "./options.js";
import { fold, section, small } from "./section.js";
import { table } from "./table.js";

/** @import { Column } from "./table.js" */

/** @type {Record<string, string>} */
const INPUTS = { slo: "latency targets", throughput: "GPU throughput", extra_costs: "staff and other costs" };

/** @param {string} input */
const nameOf = (input) => INPUTS[input] ?? spaced(input);

/** @param {Api["InputSensitivity"][]} inputs */
const changeIn = (inputs) => percent(inputs[0].high_factor - 1);

/** @type {Column<Api["InputSensitivity"]>} */
const INPUT_COLUMN = { title: "Input", cell: ({ input }) => capitalized(nameOf(input)) };

/**
 * Whether the verdict holds, if that was tested.
 * @param {Api["Comparison"]} comparison
 */
export function robustness({ sensitivity: inputs, verdict: { sensitive_to: fragile } }) {
  if (!inputs?.length || !fragile) return nothing;
  return fragile.length
    ? html`<p class="caution">The verdict can change if any of these is off by ${changeIn(inputs)} or less: ${listed(fragile.map(nameOf))}.</p>`
    : html`<p>The verdict holds when any one input under Sensitivity is ${changeIn(inputs)} higher or lower.</p>`;
}

/** @param {Api["Comparison"]} comparison */
export function sensitivity(comparison) {
  const { sensitivity: inputs, verdict } = comparison;
  if (!inputs?.length) return nothing;
  return section(
    "sensitivity",
    "Sensitivity",
    verdict.sensitive_to ? fold("What would change the verdict", flipsTable(comparison, inputs)) : nothing,
    html`<div class="screen-only">${swingsTable(comparison, inputs)}</div>`,
  );
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["InputSensitivity"][]} inputs
 */
function flipsTable(comparison, inputs) {
  const prefix = comparison.verdict.period === "horizon" ? "horizon_" : "";
  /** @type {(flip: Api["Flip"] | null, searchedTo: number, unit: string | null) => unknown} */
  const inWords = (flip, searchedTo, unit) => {
    if (!flip) return small(`No change as far as ${moved(searchedTo)}`);
    const value = flip.value == null ? "" : ` (${inUnit(flip.value, unit, comparison.currency)})`;
    const outcome = flip.cheapest
      ? `${titleOf(comparison, flip.cheapest)} is cheapest`
      : "No option can serve";
    return [`At ${moved(flip.factor)}${value}`, small(outcome)];
  };
  return table("What would change the verdict", inputs, [
    INPUT_COLUMN,
    {
      title: "If lower",
      cell: (each) => inWords(each[`${prefix}flip_below`], each.searched_from_factor, each.unit),
    },
    {
      title: "If higher",
      cell: (each) => inWords(each[`${prefix}flip_above`], each.searched_to_factor, each.unit),
    },
  ]);
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["InputSensitivity"][]} inputs
 */
function swingsTable(comparison, inputs) {
  const leaders = ["self_hosted", "hosted"].flatMap((kind) => priced(comparison, kind).slice(0, 1));
  const cost = (/** @type {number | null | undefined} */ amount) =>
    amount == null ? "cannot serve" : money(amount, comparison.currency);
  /** @type {(option: Api["Option"]) => Column<Api["InputSensitivity"]>} */
  const columnOf = ({ name, title }) => ({
    title,
    numeric: true,
    cell: ({ options }) => {
      const found = options.find(({ option }) => option === name);
      const [low, high] = [cost(found?.low_monthly_cost), cost(found?.high_monthly_cost)];
      return low === high ? low : `${low} / ${high}`;
    },
  });
  const subject = comparison.verdict.period === "job" ? "The job's cost" : "Monthly cost";
  return fold(
    `${subject} with one input ${changeIn(inputs)} lower / higher`,
    table(`${subject} with one input moved`, inputs, [INPUT_COLUMN, ...leaders.map(columnOf)]),
  );
}

/** @param {number} factor */
function moved(factor) {
  if (factor >= 2) return `${number(factor)} times as much`;
  return factor > 1 ? `${percent(factor - 1)} more` : `${percent(1 - factor)} less`;
}

/**
 * @param {number} value
 * @param {string | null} unit
 * @param {string} currency
 */
function inUnit(value, unit, currency) {
  if (unit === "requests_per_s") return `${counted(value, "request")} a second`;
  if (unit === "per_month") return `${money(value, currency)} a month`;
  return unit?.endsWith("_ms") ? duration(value) : number(value);
}
