// A comparison's options, side by side.

import { counted, money, percent, unitCost } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { fieldAt, inWords } from "../question/fields.js";
import { fleetOf, headroomOf, latenciesOf, speedBasis } from "./fleet.js";
import { costOverPeriod, periodOf, ranked, titleOf } from "./options.js";
import { small } from "./section.js";
import { table } from "./table.js";

const TARGET_STATUSES = { met: "Met", missed: "Missed", unknown: "Not known", none: "None set" };

/** @param {Api["Comparison"]} comparison */
export function optionsTable(comparison) {
  const { currency, options, verdict } = comparison;
  const headroom = (/** @type {Api["Option"]} */ option) =>
    option.max_requests_per_s ? [`Safe up to ${headroomOf(option)}`] : [];
  const description = (/** @type {Api["Option"]} */ option) =>
    option.reasons.length
      ? html`<p class="caution">${option.reasons.map(({ detail }) => detail).join(" ")}</p>`
      : [howItServes(comparison, option), ...latenciesOf(option), ...headroom(option)].map(small);
  // A horizon's present cost has it already.
  const paidOnce = (/** @type {Api["Option"]} */ { one_off_cost: once }) =>
    once && verdict.period !== "horizon" ? small(`and ${money(once, currency)} once`) : nothing;
  return table(
    "Options",
    ranked(comparison),
    [
      { title: "Option", cell: (option) => [option.title, description(option)] },
      { title: "Targets", cell: (option) => TARGET_STATUSES[option.slo_status] },
      {
        title: "Per 1,000 requests",
        numeric: true,
        cell: (option) => unitCost(option.cost_per_1k_requests, currency),
      },
      {
        title: "Saving on today's bill",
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
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["Option"]} option
 */
function howItServes(comparison, option) {
  const chosen = (/** @type {"scaling" | "routing" | "pooling"} */ key) =>
    option[key] && option[key] !== fieldAt(key).usual && inWords(fieldAt(key), option[key]);
  const parts = [
    option.kind === "hosted"
      ? ["Hosted API", option.model]
      : [fleetOf(option), `speed ${speedBasis(option)}`],
    [
      chosen("scaling"),
      option.routing !== "random" && chosen("routing"),
      option.pools.length > 1 && chosen("pooling"),
    ],
    option.base_servers != null && `a base of ${counted(option.base_servers, "server")}`,
    option.overflow_to && `overflows to ${titleOf(comparison, option.overflow_to)}`,
    option.provisioned_units && counted(option.provisioned_units, "provisioned unit"),
    option.job_hours && `takes ${counted(option.job_hours, "hour")}`,
    option.cold_start_share && `${percent(option.cold_start_share)} of requests meet a cold start`,
    option.serves?.length && `serves ${option.serves.join(", ")}`,
    Number(option.starts_in_month) > 1 && `starts in month ${option.starts_in_month}`,
  ];
  return parts.flat().filter(Boolean).join(" · ");
}
