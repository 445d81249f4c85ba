// The service's verdict: the winner and its cost, the saving, the fleet, and how sure it is.

import { capitalized, money } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { breakEvenOf } from "./break-even.js";
import { cachingOf, fleetOf, growthOf, headroomOf, speedBasis } from "./fleet.js";
import { optionNamed, periodOf, priced, titleOf } from "./options.js";
import { chanceOf } from "./risk.js";
import { figures, small } from "./section.js";
import { robustness } from "./sensitivity.js";
import { termsIn } from "./terms.js";

/**
 * The verdict in a line, and the rest of it in another.
 * @param {Api["Comparison"]} comparison
 */
export function shortVerdict(comparison) {
  const { option, cost, saving, summary } = comparison.verdict;
  if (option == null) return ["No option wins.", summary];
  const amount = (/** @type {number | null} */ value) =>
    `${money(value, comparison.currency)} ${periodOf(comparison)}`;
  const saves = saving == null ? "" : `Saves ${amount(saving)}. `;
  return [`${titleOf(comparison, option)}: ${amount(cost)}.`, `${saves}${sureness(comparison)}.`];
}

/** @param {Api["Comparison"]} comparison */
export function verdict(comparison) {
  const { option, summary } = comparison.verdict;
  const breakEven = comparison.verdict.break_even_requests_per_s;
  const opening = [html`<p class="verdict">${summary}</p>`, termsIn([summary])];
  if (option == null) return opening;
  const [fleet] = priced(comparison, "self_hosted");
  return [
    opening,
    figures([
      breakEven == null ? null : ["Break-even", breakEvenOf(comparison, breakEven)],
      fleet ? fleetFigure(comparison, fleet) : null,
      fleet?.name === option && fleet.max_requests_per_s
        ? ["Headroom", `Safe up to ${headroomOf(fleet)}`]
        : null,
      ["How sure", [sureness(comparison), costRange(fleet, comparison.currency)]],
    ]),
    paybackOf(comparison),
    robustness(comparison),
  ];
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["Option"]} fleet
 * @returns {[string, unknown]}
 */
function fleetFigure(comparison, fleet) {
  const wins = fleet.name === comparison.verdict.option;
  const remarks = [!wins && fleet.title, growthOf(comparison, fleet), cachingOf(fleet)];
  return [
    wins ? "Fleet" : "Hosting would take",
    [fleetOf(fleet), remarks.filter(Boolean).map((words) => small(capitalized(words)))],
  ];
}

/** @param {Api["Comparison"]} comparison */
function sureness(comparison) {
  const { option, baseline, confidence } = comparison.verdict;
  const drawn = comparison.uncertainty?.options.find((each) => each.option === option);
  const [fleet] = priced(comparison, "self_hosted");
  const parts = [
    confidence === "close" && "Too close to call",
    drawn && baseline && `Cheapest in ${chanceOf(drawn)} of cases`,
    fleet ? `Speed is ${speedBasis(fleet)}` : "From prices alone",
    optionNamed(comparison, option)?.slo_status === "unknown" && "The winner's latency is not known",
  ];
  return parts.filter(Boolean).join(". ");
}

/**
 * @param {Api["Option"] | undefined} fleet
 * @param {string} currency
 */
function costRange(fleet, currency) {
  const { low, high } = fleet?.monthly_cost_range ?? {};
  if (low === high) return nothing;
  return small(`Hosting's bill could be ${money(low, currency)} to ${money(high, currency)}.`);
}

/**
 * Payback counts cash alone, so an option can have the lowest present cost and still not pay back.
 * @param {Api["Comparison"]} comparison
 */
function paybackOf(comparison) {
  const { horizon, currency, verdict } = comparison;
  const pair = horizon?.payback.find(
    (each) => each.self_hosted === verdict.option && each.hosted === verdict.baseline,
  );
  if (!pair || verdict.period !== "horizon") return nothing;
  const title = titleOf(comparison, verdict.option);
  if (pair.payback_month) return html`<p>${title} pays back in month ${pair.payback_month}.</p>`;
  const left = horizon?.options.find(({ option }) => option === verdict.option)?.residual_value;
  const why = left
    ? `present cost takes off the ${money(left, currency)} that its hardware is still worth at the end`
    : "present cost gives less weight to what is paid later";
  return html`<p>In cash, ${title} does not pay back in that time. It wins because ${why}.</p>`;
}
