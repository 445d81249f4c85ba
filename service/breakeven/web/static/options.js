// A comparison's verdict, and its options side by side.

import { COLORS } from "./charts.js";
import { el, small, strong, table } from "./dom.js";
import { NONE, counted, money, percent, spaced, traffic, unitCost } from "./format.js";

const SLO_STATUSES = { met: "Met", missed: "Missed", unknown: "Not known" };

/** The cheapest first, and those that cannot serve last. */
export function ranked({ options, cheapest }) {
  const cost = (option) => (option.name === cheapest ? -1 : (option.monthly_cost ?? Number.MAX_VALUE));
  return options.toSorted((one, other) => cost(one) - cost(other));
}

/** The options of one kind that have a cost, the cheapest first. */
export const priced = (comparison, kind) =>
  ranked(comparison).filter((option) => option.kind === kind && option.monthly_cost != null);

/** One line for each option with a cost, styled alike in every chart. `pointsOf` takes its name. */
export function optionSeries(comparison, pointsOf) {
  const ofKind = (kind, colors) =>
    priced(comparison, kind).map(({ name }, at) => ({
      label: name,
      points: pointsOf(name),
      color: colors[at] ?? COLORS.faint,
      faint: at >= colors.length,
      dashed: kind === "hosted",
    }));
  return [...ofKind("self_hosted", COLORS.selfHosted), ...ofKind("hosted", COLORS.hosted)];
}

export function verdict(comparison) {
  const [first, second] = ranked(comparison).filter((option) => option.monthly_cost != null);
  const cost = (option) => money(option.monthly_cost, comparison.currency);
  const volume = `At ${traffic(comparison.requests_per_s)}`;
  if (!first) return el("p", { class: "verdict" }, `${volume}, none of the options can serve this traffic.`);
  const rivals = priced(comparison, first.kind === "hosted" ? "self_hosted" : "hosted");
  const rivalKind = first.kind === "hosted" ? "self-hosted" : "hosted";
  const closeCall = comparison.warnings.find(({ code }) => code === "too_close_to_call");
  return [
    el(
      "p",
      { class: "verdict" },
      [`${volume}, `, strong(first.name), second ? " is cheapest, at " : " is the only option with a cost: "],
      [strong(`${cost(first)} a month`), "."],
    ),
    el(
      "p",
      {},
      first.kind === "hosted" && first.slo_status === "unknown" && "Its latency has not been checked. ",
      rivals.length === 1 && `${rivals[0].name} costs ${cost(rivals[0])}. `,
      rivals.length > 1 && `The cheapest ${rivalKind} option is ${rivals[0].name}, at ${cost(rivals[0])}. `,
    ),
    closeCall && el("p", { class: "caution" }, strong("Too close to call. "), closeCall.detail),
  ];
}

export function optionsTable(comparison) {
  const { currency, cheapest } = comparison;
  return table(
    "Options",
    [
      {
        title: "Option",
        cell: (option) => [option.name, option.reasons.length ? whyNot(option) : small(howItServes(option))],
      },
      { title: "SLO", cell: (option) => SLO_STATUSES[option.slo_status] ?? NONE },
      { title: "Per 1,000 requests", numeric: true, cell: (o) => unitCost(o.cost_per_1k_requests, currency) },
      { title: "Per month", numeric: true, cell: (option) => money(option.monthly_cost, currency) },
    ],
    ranked(comparison),
    (option) => option.name === cheapest,
  );
}

/** How far a speed can be trusted, such as "interpolated, ±3.4%". */
export const trust = ({ basis, relative_error: error }) =>
  error ? `${basis}, ±${percent(Number(error.toPrecision(2)))}` : basis;

const whyNot = ({ reasons }) => el("p", { class: "caution" }, reasons.map(({ detail }) => detail).join(" "));

function howItServes(option) {
  if (option.kind === "hosted") return ["Hosted API", option.model].filter(Boolean).join(" · ");
  return [
    `${counted(option.servers, "server")}, ${spaced(option.billing)}`,
    `${counted(option.replicas, "replica")} at batch size ${option.batch_size}`,
    option.spare_replicas && counted(option.spare_replicas, "spare"),
    option.scaling === "autoscale" && "autoscaled",
    option.overflow_to && `overflows to ${option.overflow_to}`,
    `speed ${trust(option)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
