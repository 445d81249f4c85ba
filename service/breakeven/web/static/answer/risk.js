// The spread of each option's cost, over draws of the uncertain inputs.

import { money, number } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { periodOf, titleOf } from "./options.js";
import { section } from "./section.js";
import { table } from "./table.js";

/**
 * To the whole point, which is as exact as the draws are.
 * @param {Api["OptionRisk"]} option
 */
export const chanceOf = ({ chance_cheapest: chance }) => `${Math.round(chance * 100)}%`;

/** @param {Api["Comparison"]} comparison */
export function risk(comparison) {
  const { uncertainty, currency } = comparison;
  if (!uncertainty?.options.length) return nothing;
  const options = uncertainty.options.toSorted((one, other) => other.chance_cheapest - one.chance_cheapest);
  const highest = Math.max(...options.map(({ cost }) => cost.p90 ?? 0)) || 1;
  return section(
    "risk",
    "The spread of costs",
    table("The spread of costs", options, [
      {
        title: "Option",
        cell: ({ option, cost }) => [titleOf(comparison, option), spreadBar(cost, highest)],
      },
      { title: "Chance of being cheapest", numeric: true, cell: chanceOf },
      { title: "Low", numeric: true, cell: ({ cost }) => money(cost.p10, currency) },
      { title: "Middle", numeric: true, cell: ({ cost }) => money(cost.p50, currency) },
      { title: "High", numeric: true, cell: ({ cost }) => money(cost.p90, currency) },
      { title: "Loss in a bad case", numeric: true, cell: ({ loss_p90: loss }) => money(loss, currency) },
    ]),
    html`<p class="note">Each bar runs from the low to the high of the cost ${periodOf(comparison)}, in ${number(uncertainty.draws)} draws: one in ten is lower,
      and one in ten higher. In one draw in ten, an option loses at least the last figure against the best one.</p>`,
  );
}

/**
 * @param {Api["CostSpread"]} cost
 * @param {number} highest
 */
function spreadBar({ p10, p50, p90 }, highest) {
  const at = (/** @type {number | null} */ cost) => `${(100 * (cost ?? highest)) / highest}%`;
  return html`<span class="spread" aria-hidden="true" style="--low: ${at(p10)}; --middle: ${at(p50)}; --high: ${at(p90)}"></span>`;
}
