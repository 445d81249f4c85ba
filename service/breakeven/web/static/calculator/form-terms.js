// The terms of the comparison: what it takes to run servers, the horizon and its risks, and the currency.

import { html, nothing } from "/vendor/lit-html.js";
import { FIELDS, UNCERTAIN_FACTORS, UNCERTAIN_TRENDS } from "../question/fields.js";
import { answerCurrency, chooseCurrency, typedCurrency } from "./amounts.js";
import { actions, fold, grid, group, idOf, remark } from "./form.js";
import { workloadNames } from "./form-traffic.js";
import { CURRENCIES } from "./offers.js";
import { STAFF } from "./requests.js";
import { reprice } from "./saved.js";
import { addSearch, addSetup, followsCatalog, runByUser, SHARED_TERMS } from "./starts.js";

/** @import { Form, Part } from "./form.js" */

export const OTHERS_FOLLOW =
  "The figures that you do not type follow the catalog. Clear one to have it back.";

const COST_UNITS = { per_month: "Each month", once: "Once" };

/**
 * One set of controls stands for every setup and the search, so that they compete on the same terms. Where
 * their terms differ, each has its own.
 * @param {Form} form
 */
export function runningGroup(form) {
  const { draft } = form;
  const owners = runByUser(draft);
  const isApart = owners.length > 1 && Boolean(draft.get("$termsApart"));
  const setApart = (/** @type {boolean} */ isOn) => {
    draft.set("$termsApart", isOn);
    if (!isOn)
      for (const key of SHARED_TERMS) form.part(...owners).set(key, draft.get(`${owners[0]}.${key}`));
  };
  const apart = (/** @type {string} */ owner, /** @type {number} */ at) => {
    const title = owner === "search" ? "What the search finds" : `Setup ${at + 1}`;
    return html`<div role="group" aria-label=${title}><p class="part">${title}</p>${runningFields(form.part(owner))}</div>`;
  };
  return group(
    "Running it yourself",
    owners.length && !isApart ? runningFields(form.part(...owners)) : owners.map(apart),
    owners.length > 1 ? grid(form.toggle("Give each its own terms", isApart, setApart)) : nothing,
    actions(
      form.button("Add a setup", () => addSetup(draft)),
      draft.get("search") ? nothing : form.button("Add the best stored options", () => addSearch(draft)),
    ),
  );
}

/** @param {Part} options */
function runningFields(options) {
  return [
    grid(extraCostFields(options, FIELDS.extra_costs.label)),
    fold(
      "Spares, load and routing",
      options.fields("spare_replicas", "spare_servers", "max_utilization", "routing"),
      options.fieldsIf(options.draft.items("workloads").length > 1, "pooling"),
    ),
  ];
}

/**
 * @param {Part} option
 * @param {string} firstLabel What to call the first cost, which needs no name.
 */
export function extraCostFields(option, firstLabel) {
  /** @type {Tree[]} */
  const costs = option.get("extra_costs")?.length ? option.get("extra_costs") : [{}];
  const row = (/** @type {Tree} */ held, /** @type {number} */ at) => {
    const cost = option.at(`extra_costs[${at}]`);
    const isPlain = at === 0 && (held.name ?? STAFF) === STAFF;
    // A stored cost spells out both amounts, and one of them is usually 0.
    const key = held.per_month ? "per_month" : held.once ? "once" : (held.$paid ?? "per_month");
    if (held.per_month && held.once)
      return [cost.field("name", { wide: true }), cost.fields("per_month", "once")];
    return [
      isPlain ? nothing : cost.field("name", { wide: true }),
      cost.amountInUnits({
        key,
        note: "$paid",
        label: isPlain ? firstLabel : "Amount",
        unitLabel: "Paid",
        units: COST_UNITS,
      }),
    ];
  };
  const last = costs[costs.length - 1];
  const another = option.form.button("Add another cost", () => option.set("extra_costs", [...costs, {}]));
  return [costs.map(row), (last.per_month ?? last.once) == null ? nothing : actions(another)];
}

/**
 * When an option starts, and which workloads move to it. Both count from today's bill.
 * @param {Part} option
 */
export function movingFields(option) {
  const { form, draft } = option;
  const hasToday = draft.items("workloads").every((workload) => draft.get(`${workload}.current_price`));
  const isBest = option.get("serves") === "best";
  const best = form.toggle("Move only the workloads that pay", isBest, (isOn) =>
    option.set("serves", isOn ? "best" : undefined),
  );
  return [
    option.fieldsIf(hasToday, "starts_in_month"),
    canLeaveWorkloads(option) ? [best, isBest ? nothing : workloadToggles(option, "Move")] : nothing,
  ];
}

/**
 * A workload can stay behind only at its current price.
 * @param {Part} option
 */
export function canLeaveWorkloads(option) {
  const prices = option.draft.items("workloads").map((path) => option.draft.get(`${path}.current_price`));
  return (prices.length > 1 && prices.some(Boolean)) || option.get("serves") != null;
}

/**
 * A tick box for each workload, of which the last to be ticked stays so.
 * @param {Part} option
 * @param {string} verb
 */
export function workloadToggles(option, verb) {
  const { form, path } = option;
  const names = workloadNames(option.draft);
  /** @type {string[]} */
  const served = option.get("serves") ?? names;
  const toggle = (/** @type {string} */ name) =>
    form.toggle(`${verb} ${name}`, served.includes(name), (isOn) => {
      const now = names.filter((each) => (each === name ? isOn : served.includes(each)));
      if (now.length) option.set("serves", now.length === names.length ? undefined : now);
    });
  const field = `${path}.serves`;
  form.controls.push({ ...FIELDS.serves, path: field, paths: [field] });
  return [
    names.map(toggle),
    html`<div class="wide" id=${idOf(field)} tabindex="-1">${form.markAt(field)}</div>`,
  ];
}

/** @param {Part} price */
export const currencyField = (price) =>
  followsCatalog(price.get(""))
    ? nothing
    : price.field("currency", {
        label: "Its currency",
        blank: typedCurrency(price.draft),
        offers: CURRENCIES,
      });

/** @param {Form} form */
export function horizonGroup(form) {
  const { draft } = form;
  const [horizon, uncertainty] = [form.part("horizon"), form.part("uncertainty")];
  const trends = [...Object.keys(UNCERTAIN_TRENDS), "discount_rate_per_year"];
  const needsMonths = trends.some((key) => horizon.get(key) != null);
  const optional = (/** @type {string} */ words, /** @type {string} */ key) =>
    form.toggle(words, Boolean(draft.get(key)), (isOn) =>
      draft.switchTab(key, isOn ? { from: "off", to: "on", fresh: {} } : { from: "on", to: "off" }),
    );
  const range = (/** @type {string} */ key) => {
    const required = ["low", "high"].some((end) => uncertainty.get(`${key}.${end}`) != null);
    return ["low", "high"].map((end) => uncertainty.at(key).field(end, { required }));
  };
  const shownTrends = Object.keys(UNCERTAIN_TRENDS).filter(
    (key) => horizon.get("months") || uncertainty.get(key),
  );
  return group(
    "Horizon and risk",
    grid(horizon.field("months", { wide: true, blank: "Only this month", required: needsMonths })),
    fold("Trends and discounting", horizon.fields(...trends)),
    grid(
      optional("Show what would change the verdict", "sensitivity"),
      optional("Show each option's chance of being cheapest", "uncertainty"),
      draft.get("uncertainty")
        ? [
            remark("100% is the figure that you gave. Speed always varies within its own error band."),
            [...Object.keys(UNCERTAIN_FACTORS), ...shownTrends].map(range),
          ]
        : nothing,
    ),
  );
}

/** @param {Form} form */
export function currencyGroup(form) {
  const { draft } = form;
  const request = form.part("");
  const own = answerCurrency(draft);
  const typedIn = typedCurrency(draft);
  const prices = [
    ...draft.items("self_hosted").flatMap((setup) => [`${setup}.hardware`, `${setup}.peak_hardware`]),
    ...draft.items("hosted").map((host) => `${host}.price`),
    ...draft.items("workloads").map((workload) => `${workload}.current_price`),
  ];
  const needed = [
    ...prices.map((price) => draft.get(`${price}.currency`)),
    draft.get("search") && "USD",
    typedIn,
  ];
  const foreign = new Set(
    [...needed, ...Object.keys(draft.get("exchange_rates") ?? {})].filter((code) => code && code !== own),
  );
  const rate = (/** @type {string} */ code) =>
    request
      .at("exchange_rates")
      .field(code, { label: `1 ${code} in ${own}`, required: needed.includes(code) });
  return group(
    "Currency and date",
    grid(
      request.field("currency", {
        usual: "USD",
        offers: CURRENCIES,
        write: (to) => chooseCurrency(draft, to),
      }),
      request.field("as_of", { write: (day) => reprice(draft, day) }),
      [...foreign].map(rate),
      remark(
        `The amounts that you type are in ${typedIn}${typedIn === own ? "" : ", and are converted"}. ` +
          "With no date, stored prices are today's.",
      ),
      typedIn === own
        ? nothing
        : actions(form.button(`I meant them in ${own}`, () => draft.set("$typedIn", undefined))),
    ),
  );
}
