// A comparison's options: by name, in order, and as the lines of a chart.

import { COLORS } from "/static/charts.js";
import { counted } from "/static/format.js";

/** As many as fit on a report's first sheet. A table of teams leaves room for fewer. */
const OPTIONS_IN_VIEW = { alone: 6, besideTeams: 4 };

/**
 * The rest of an answer refers to an option by its name.
 * @param {Api["Comparison"]} comparison
 * @param {string | null} name
 */
export const optionNamed = ({ options }, name) => options.find((option) => option.name === name);

/**
 * @param {Api["Comparison"]} comparison
 * @param {string | null} name
 */
export const titleOf = (comparison, name) => optionNamed(comparison, name)?.title;

/** @param {Api["Comparison"]} comparison */
export const horizonLength = ({ horizon }) => counted(horizon?.options[0]?.months.length, "month");

/**
 * The words that follow the verdict's amounts.
 * @param {Api["Comparison"]} comparison
 */
export const periodOf = (comparison) =>
  ({ month: "a month", job: "for the job", horizon: `over ${horizonLength(comparison)}` })[
    comparison.verdict.period
  ];

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["Option"]} option
 */
export const costOverPeriod = ({ verdict, horizon }, { name, monthly_cost: cost }) =>
  verdict.period === "horizon" ? horizon?.options.find(({ option }) => option === name)?.npv : cost;

/**
 * In the verdict's order, and last those that cannot serve.
 * @param {Api["Comparison"]} comparison
 */
export function ranked({ options, verdict: { ranking } }) {
  const place = (/** @type {Api["Option"]} */ { name }) =>
    ranking.includes(name) ? ranking.indexOf(name) : ranking.length;
  return options.toSorted((one, other) => place(one) - place(other));
}

/**
 * The options of one kind that have a cost, in that order.
 * @param {Api["Comparison"]} comparison
 * @param {string} kind
 */
export const priced = (comparison, kind) =>
  ranked(comparison).filter((option) => option.kind === kind && option.monthly_cost != null);

/**
 * The options that a decision turns on: the winner, its baseline, today's bill and the best of each kind.
 * @param {Api["Comparison"]} comparison
 */
export function contenders(comparison) {
  const { option, baseline } = comparison.verdict;
  const best = ["self_hosted", "hosted"].map((kind) => priced(comparison, kind)[0]?.name);
  return ranked(comparison).filter(({ name }) => [option, baseline, "today", ...best].includes(name));
}

/**
 * The contenders and the next best, up to a table's worth, and then the others.
 * @param {Api["Comparison"]} comparison
 */
export function shortlisted(comparison) {
  const all = ranked(comparison);
  const named = all.filter((option) => !option.found_by_search);
  const needed = contenders(comparison);
  const room = OPTIONS_IN_VIEW[comparison.verdict.teams.length > 1 ? "besideTeams" : "alone"];
  const shown = [...new Set([...needed, ...named, ...all])].slice(0, Math.max(room, needed.length));
  return {
    leading: all.filter((option) => shown.includes(option)),
    others: all.filter((option) => !shown.includes(option)),
  };
}

/**
 * One line for each option with a cost, styled alike in every chart.
 * @param {Api["Comparison"]} comparison
 * @param {(name: string) => {x: number, y: number}[]} pointsOf
 */
export function optionSeries(comparison, pointsOf) {
  const ofKind = (/** @type {string} */ kind, /** @type {string[]} */ colors) =>
    priced(comparison, kind).map(({ name, title }, at) => ({
      label: title,
      points: pointsOf(name),
      color: colors[at] ?? COLORS.faint,
      faint: at >= colors.length,
      dashed: kind === "hosted",
    }));
  return [...ofKind("self_hosted", COLORS.selfHosted), ...ofKind("hosted", COLORS.hosted)];
}
