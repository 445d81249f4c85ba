// How far each input moves the costs, and what it would take to change the winner.

import { el, note, small, table } from "./dom.js";
import { capitalized, counted, duration, listed, money, number, percent, spaced } from "./format.js";
import { priced } from "./options.js";

const INPUTS = { slo: "SLO limits", throughput: "GPU throughput", extra_costs: "staff and other costs" };

const nameOf = ({ input }) => INPUTS[input] ?? spaced(input);
const changeIn = (inputs) => percent(inputs[0].high_factor - 1);

export function sensitivityVerdict({ sensitivity: inputs, cheapest }) {
  if (!inputs?.length || !cheapest) return null;
  const flips = (each) =>
    each.flip_below?.factor >= each.low_factor ||
    each.flip_above?.factor <= each.high_factor ||
    [each.low_cheapest, each.high_cheapest].some((name) => name !== cheapest);
  const fragile = inputs.filter(flips).map(nameOf);
  const change = changeIn(inputs);
  return fragile.length
    ? el(
        "p",
        { class: "caution" },
        `The verdict can change if any of these is off by ${change} or less: ${listed(fragile)}.`,
      )
    : el("p", {}, `The verdict holds when any one input under Sensitivity is ${change} higher or lower.`);
}

export function sensitivity(comparison) {
  const { sensitivity: inputs, currency } = comparison;
  if (!inputs?.length) return note("This scenario was saved without a sensitivity analysis.");
  const leaders = ["self_hosted", "hosted"].flatMap((kind) => priced(comparison, kind).slice(0, 1));
  const cost = (amount) => (amount == null ? "cannot serve" : money(amount, currency));
  const swingOf = ({ name }) => ({
    title: name,
    numeric: true,
    cell: ({ options }) => {
      const {
        low_monthly_cost: low,
        high_monthly_cost: high,
        swing,
      } = options.find(({ option }) => option === name);
      return swing === 0 ? cost(low) : `${cost(low)} / ${cost(high)}`;
    },
  });
  const input = { title: "Input", cell: (each) => capitalized(nameOf(each)) };
  return [
    el("h3", {}, "What would change the verdict"),
    table(
      "What would change the verdict",
      [
        input,
        {
          title: "If lower",
          cell: (each) => flip(each.flip_below, each.searched_from_factor, each.unit, currency),
        },
        {
          title: "If higher",
          cell: (each) => flip(each.flip_above, each.searched_to_factor, each.unit, currency),
        },
      ],
      inputs,
    ),
    el("h3", {}, `Monthly cost with one input ${changeIn(inputs)} lower / higher`),
    table("Monthly cost with one input moved", [input, leaders.map(swingOf)], inputs),
  ];
}

function flip(found, searchedTo, unit, currency) {
  if (!found) return small(`No change as far as ${moved(searchedTo)}`);
  const value = found.value == null ? "" : ` (${inUnit(found.value, unit, currency)})`;
  return [
    `At ${moved(found.factor)}${value}`,
    small(found.cheapest ? `${found.cheapest} is cheapest` : "No option can serve"),
  ];
}

function moved(factor) {
  if (factor >= 2) return `${number(factor)} times as much`;
  return factor > 1 ? `${percent(factor - 1)} more` : `${percent(1 - factor)} less`;
}

function inUnit(value, unit, currency) {
  if (unit === "requests_per_s") return `${counted(value, "request")} a second`;
  if (unit === "per_month") return `${money(value, currency)} a month`;
  return unit?.endsWith("_ms") ? duration(value) : number(value);
}
