// Each option's monthly bill, with where its prices came from.

import { el, note, table } from "./dom.js";
import { money, number, quoted } from "./format.js";
import { ranked } from "./options.js";

const QUANTITY_DIGITS = 10;

export function costLines(comparison) {
  const options = ranked(comparison).filter((option) => option.monthly_cost != null);
  return [
    note("A month is 730 hours. Unit prices are after discounts and exchange."),
    options.map((option) => bill(option, comparison.currency)),
  ];
}

function bill({ name, lines, monthly_cost: total }, currency) {
  const severalWorkloads = new Set(lines.map((line) => line.workload).filter(Boolean)).size > 1;
  const columns = [
    {
      title: "Item",
      cell: (line) => [line.name, severalWorkloads && line.workload && `, for ${line.workload}`],
    },
    {
      title: "Quantity",
      numeric: true,
      cell: (line) => `${number(line.quantity, QUANTITY_DIGITS)} × ${line.unit}`,
    },
    { title: "Unit price", numeric: true, cell: (line) => quoted(line.unit_price, currency) },
    { title: "Amount", numeric: true, cell: (line) => money(line.amount, currency) },
  ];
  const bySource = Map.groupBy(lines, source);
  const credit = ([words, group]) =>
    note(bySource.size > 1 && `${[...new Set(group.map((line) => line.name))].join(", ")}. `, words);
  return el(
    "div",
    { class: "bill" },
    el("div", { class: "heading" }, el("h3", {}, name), el("strong", {}, money(total, currency))),
    table(name, columns, lines),
    [...bySource].map(credit),
  );
}

function source({ price, source: from, source_date: date }) {
  const origin = from ?? (price ? "not stated" : "given with the request");
  return `Source: ${origin}${date ? `, ${date}` : ""}.${price ? ` Record ${price}.` : ""}`;
}
