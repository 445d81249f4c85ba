// The currency of the amounts that the user types.
//
// They are in the answer's currency. When that changes they keep the one that they were typed in, as `$typedIn`,
// and are converted at the exchange rate.

import { tidy } from "../question/numerals.js";
import { isObject, keysOf } from "../question/paths.js";

/** @import { Draft } from "./draft.js" */

/**
 * @param {Draft} draft
 * @returns {string}
 */
export const answerCurrency = (draft) => draft.get("currency") ?? "USD";

/**
 * @param {Draft} draft
 * @returns {string}
 */
export const typedCurrency = (draft) => draft.get("$typedIn") ?? answerCurrency(draft);

/**
 * The currency of the amount at a path: its price's, if that has one of its own.
 * @param {Draft} draft
 * @param {string} path
 * @returns {string}
 */
export function currencyAt(draft, path) {
  const [list, at, key] = keysOf(path);
  const own = draft.get(`${list}[${at}].${key}.currency`);
  return /^[A-Z]{3}$/.test(own) ? own : typedCurrency(draft);
}

/** @param {Tree} data */
const optionsIn = (data) => [...(data.self_hosted ?? []), ...(data.hosted ?? []), data.search ?? {}];

/**
 * The prices that were typed whole, and have no currency of their own.
 * @param {Tree} data
 */
const typedPrices = (data) =>
  [...optionsIn(data), ...data.workloads]
    .flatMap((each) => [each.hardware, each.peak_hardware, each.price, each.current_price])
    .filter((price) => isObject(price) && !price.$base && !price.currency);

/**
 * The amounts that the service takes only in the answer's currency, each as its owner and its key.
 * @param {Tree} data
 * @returns {[Tree, string][]}
 */
const plainAmounts = (data) =>
  optionsIn(data)
    .flatMap((option) => [option, ...(option.extra_costs ?? [])])
    .flatMap((owner) =>
      ["minimum_spend_per_month", "per_month", "once"]
        .filter((key) => typeof owner[key] === "number" && owner[key])
        .map((key) => /** @type {[Tree, string]} */ ([owner, key])),
    );

/** @param {Draft} draft */
const hasTypedAmounts = ({ data }) =>
  plainAmounts(data).length > 0 ||
  typedPrices(data).some((price) => Object.keys(price).some((key) => /price|per_million/.test(key)));

/**
 * Rates are in the currency of the answer, so each currency keeps its own.
 * @param {Draft} draft
 * @param {string} to
 */
export function chooseCurrency(draft, to) {
  const typedIn = typedCurrency(draft);
  draft.switchTab("exchange_rates", { from: answerCurrency(draft), to });
  draft.set("currency", to);
  draft.set("$typedIn", hasTypedAmounts(draft) && typedIn !== to ? typedIn : undefined);
}

/**
 * Puts the typed amounts in a copy of the draft's data as the service takes them.
 * @param {Tree} data
 */
export function settleCurrencies(data) {
  for (const price of typedPrices(data)) price.currency = data.$typedIn ?? data.currency;
  const rate = data.exchange_rates?.[data.$typedIn];
  if (typeof rate === "number")
    for (const [owner, key] of plainAmounts(data)) owner[key] = tidy(owner[key] * rate);
}
