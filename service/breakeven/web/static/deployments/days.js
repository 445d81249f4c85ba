// A deployment's observed days: traffic against headroom, and cost against the API's.

import { COLORS } from "/static/charts.js";
import { axisMoney, counted, money, number } from "/static/format.js";
import { html } from "/vendor/lit-html.js";
import { lineChart } from "../answer/chart.js";
import { section } from "../answer/section.js";
import { table } from "../answer/table.js";

/** @typedef {Api["UsageRow"]} Day */

const DAY_MS = 86_400_000;

/** Days are counted from 1970, so that the ticks of the axis fall on whole days. */
const numberOf = (/** @type {string} */ day) => Date.parse(day) / DAY_MS;

/** @param {number} day */
const dayInWords = (day) =>
  new Date(day * DAY_MS).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {Day[]} days */
export function daySections(days) {
  const currency = days[0].currency;
  const hasApi = days.some(({ hosted_cost }) => hosted_cost != null);
  const span = `from ${days[0].day} to ${days.at(-1)?.day}`;
  const places = days.map(({ day }) => numberOf(day));
  const x = {
    title: "Day (UTC)",
    format: dayInWords,
    reach: days.length > 1 ? [] : [places[0] - 1, places[0] + 1],
  };

  /** A line breaks where days were not observed. */
  const line = (/** @type {string} */ label, /** @type {keyof Day} */ key, /** @type {string} */ color) => ({
    label,
    color,
    points: days.map((day, at) => ({
      x: places[at],
      y: day[key],
      remark: `, ${counted(day.observed_hours, "hour")} observed`,
    })),
    style: { pointRadius: days.length > 90 ? 1 : 2, spanGaps: 1 },
  });
  const traffic = lineChart({
    title: "Requests a second",
    description: `The peak, the mean and the headroom of each day ${span}. The table of days has the figures.`,
    caption: "Headroom is the most that the replicas which ran at that day's peak can safely serve.",
    series: [
      line("Peak", "peak_requests_per_s", COLORS.selfHosted[0]),
      line("Mean", "requests_per_s", COLORS.selfHosted[1]),
      { ...line("Headroom", "max_requests_per_s", COLORS.limit), dashed: true },
    ],
    x,
    y: { title: "Requests a second", format: number },
  });
  const cost = lineChart({
    title: "Cost a day",
    description: `The cost of each day ${span}. The table of days has the figures.`,
    caption: `A day's cost covers only the hours that were observed.${hasApi ? "" : " The deployment names no API to hold it against."}`,
    series: [
      line("This fleet", "cost", COLORS.selfHosted[0]),
      ...(hasApi ? [line("The same traffic on the API", "hosted_cost", COLORS.hosted[0])] : []),
    ],
    x,
    y: {
      title: currency,
      format: (/** @type {number} */ amount) => axisMoney(amount, currency),
      exact: (/** @type {number} */ amount) => money(amount, currency),
    },
  });
  const figures = table("Days", days, [
    { title: "Day", cell: ({ day }) => day },
    { title: "Hours observed", numeric: true, cell: (day) => number(day.observed_hours) },
    { title: "Mean a second", numeric: true, cell: (day) => number(day.requests_per_s) },
    { title: "Peak a second", numeric: true, cell: (day) => number(day.peak_requests_per_s) },
    { title: "Headroom", numeric: true, cell: (day) => number(day.max_requests_per_s) },
    { title: "Replicas", numeric: true, cell: (day) => number(day.replicas) },
    { title: "Cost", numeric: true, cell: (day) => money(day.cost, currency) },
    { title: "On the API", numeric: true, hidden: !hasApi, cell: (day) => money(day.hosted_cost, currency) },
  ]);
  return [
    section("traffic", "Traffic against headroom", traffic),
    section(
      "cost",
      hasApi ? "Cost against the API's" : "Cost",
      cost,
      html`<details><summary>The table of days</summary>${figures}</details>`,
    ),
  ];
}
