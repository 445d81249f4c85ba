// A comparison's options, side by side.

import { counted, money, percent, unitCost } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { fieldAt, inWords } from "../question/fields.js";
import { cachingOf, fleetOf, headroomOf, latenciesOf, serversOf, speedBasis } from "./fleet.js";
import { costOverPeriod, periodOf, priced, shortlisted, titleOf } from "./options.js";
import { fold, small } from "./section.js";
import { table } from "./table.js";
import { termsIn } from "./terms.js";

const TARGET_STATUSES = { met: "Met", missed: "Missed", unknown: "Not known", none: "None set" };

/** @param {Api["Comparison"]} comparison */
export const optionsTable = (comparison) => [leadingOptions(comparison), optionDetails(comparison)];

/** @param {Api["Comparison"]} comparison */
export const leadingOptions = (comparison) =>
  costsTable("Options", shortlisted(comparison).leading, comparison);

/** @param {Api["Comparison"]} comparison */
export function optionDetails(comparison) {
  const { others } = shortlisted(comparison);
  const fleets = priced(comparison, "self_hosted");
  const columns = [
    { title: "Fleet", cell: (/** @type {Api["Option"]} */ fleet) => [fleet.title, small(fleetOf(fleet))] },
    {
      title: "In the busiest hour",
      cell: (/** @type {Api["Option"]} */ fleet) =>
        [
          ...latenciesOf(fleet),
          fleet.max_requests_per_s && `Safe up to ${headroomOf(fleet)}`,
          cachingOf(fleet),
        ]
          .filter(Boolean)
          .map(small),
    },
  ];
  return [
    others.length
      ? fold(counted(others.length, "more option"), costsTable("More options", others, comparison))
      : nothing,
    fleets.length ? fold("Each fleet's latencies and headroom", table("Fleets", fleets, columns)) : nothing,
  ];
}

/**
 * @param {string} label
 * @param {Api["Option"][]} options
 * @param {Api["Comparison"]} comparison
 */
function costsTable(label, options, comparison) {
  const { currency, verdict } = comparison;
  const [bestFleet] = priced(comparison, "self_hosted");
  const reasonsOf = (/** @type {Api["Option"]} */ { reasons }) => reasons.map(({ detail }) => detail);
  const description = (/** @type {Api["Option"]} */ option) =>
    option.reasons.length
      ? html`<p class="caution">${reasonsOf(option).join(" ")}</p>`
      : [
          howItServes(comparison, option),
          ...(option === bestFleet && option.pools.length === 1 ? latenciesOf(option) : []),
        ].map(small);
  // A horizon's present cost has it already.
  const paidOnce = (/** @type {Api["Option"]} */ { one_off_cost: once }) =>
    once && verdict.period !== "horizon" ? small(`and ${money(once, currency)} once`) : nothing;
  const costs = table(
    label,
    options,
    [
      { title: "Option", cell: (option) => [option.title, description(option)] },
      { title: "Latency targets", cell: (option) => TARGET_STATUSES[option.slo_status] },
      {
        title: "Per 1,000 requests",
        numeric: true,
        hidden: verdict.period === "horizon",
        cell: (option) => unitCost(option.cost_per_1k_requests, currency),
      },
      {
        title: verdict.period === "horizon" ? "Saving a month" : "Saving on today's bill",
        numeric: true,
        hidden: options.every((option) => option.monthly_saving == null),
        cell: (option) => money(option.monthly_saving, currency),
      },
      {
        title: "Cost a month",
        numeric: true,
        hidden: verdict.period !== "horizon",
        cell: (option) => money(option.monthly_cost, currency),
      },
      {
        title: `Cost ${periodOf(comparison)}`,
        numeric: true,
        cell: (option) => [money(costOverPeriod(comparison, option), currency), paidOnce(option)],
      },
    ],
    (option) => option.name === verdict.option,
  );
  return [html`<div class="options">${costs}</div>`, termsIn(options.flatMap(reasonsOf))];
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["Option"]} option
 */
function howItServes(comparison, option) {
  const chosen = (/** @type {"scaling" | "pooling"} */ key) =>
    option[key] && option[key] !== fieldAt(key).usual && inWords(fieldAt(key), option[key]);
  const isMovingSome = option.serves && option.serves.length < comparison.workloads.length;
  const parts = [
    option.kind === "hosted"
      ? option.name !== "today" && "Hosted API"
      : [serversOf(comparison, option), `speed ${speedBasis(option)}`],
    [chosen("scaling"), option.pools.length > 1 && chosen("pooling")],
    option.base_servers != null && `a base of ${counted(option.base_servers, "server")}`,
    option.overflow_to && `overflows to ${titleOf(comparison, option.overflow_to)}`,
    option.provisioned_units && counted(option.provisioned_units, "provisioned unit"),
    option.job_hours && `takes ${counted(option.job_hours, "hour")}`,
    option.cold_start_share && `${percent(option.cold_start_share)} of requests meet a cold start`,
    isMovingSome && `serves ${option.serves?.join("; ")}`,
    Number(option.starts_in_month) > 1 && `starts in month ${option.starts_in_month}`,
  ];
  return parts.flat().filter(Boolean).join(" · ");
}
