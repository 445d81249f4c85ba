// Stored records as the choices of a list.

import { counted, money, quoted, spaced } from "/static/format.js";
import { idIn } from "../question/references.js";

/** @import { Catalog } from "./catalog.js" */
/** @import { Choice } from "./form.js" */

/**
 * @param {Catalog} catalog
 * @param {string} collection
 * @returns {Choice[]}
 */
export const byName = (catalog, collection) =>
  catalog.list(collection).map(({ id, name }) => ({ value: id, words: name ?? id }));

/**
 * @param {Catalog} catalog
 * @param {string | undefined} accelerator
 * @returns {Choice[]}
 */
export function serverOffers(catalog, accelerator) {
  const offer = (/** @type {Tree} */ server) => {
    const id = idIn(server.accelerator);
    const gpu = catalog.find("accelerators", id)?.name ?? id ?? server.gpu_name;
    const price =
      server.billing === "owned"
        ? money(server.purchase_price, server.currency)
        : `${quoted(server.price_per_hour, server.currency)}/h`;
    const size = gpu ? `${server.gpus} × ${gpu}` : counted(server.gpus, "GPU");
    const parts = [server.provider, price, size, spaced(server.billing), server.name ?? server.region];
    return { value: server.id, words: parts.filter(Boolean).join(", "), group: gpu ?? "GPU not stated" };
  };
  return catalog
    .serversFor(accelerator)
    .map(offer)
    .sort((one, other) => one.group.localeCompare(other.group));
}

/**
 * @param {Catalog} catalog
 * @returns {Choice[]}
 */
export const hostOffers = (catalog) =>
  catalog.list("hosted-prices").map((price) => ({
    value: price.id,
    words: `${price.provider_model ?? price.id}, ${ratesOf(price, price.currency)}${catalog.isWithdrawn(price) ? ", withdrawn" : ""}`,
    group: price.provider,
  }));

/**
 * @param {Tree} price
 * @param {string} currency
 */
export const ratesOf = ({ input_per_million: input, output_per_million: output }, currency) =>
  `${quoted(input, currency)} in, ${quoted(output, currency)} out`;

/**
 * @param {Iterable<string>} values
 * @returns {Choice[]}
 */
export const asOffers = (values) => [...new Set(values)].map((value) => ({ value, words: value }));

const CURRENCY_NAMES = new Intl.DisplayNames("en", { type: "currency" });
const COMMON_CURRENCIES = ["USD", "EUR", "GBP", "JPY", "CNY", "INR", "CHF", "CAD", "AUD"];

/** @type {Choice[]} */
export const CURRENCIES = [...new Set([...COMMON_CURRENCIES, ...Intl.supportedValuesOf("currency")])].map(
  (code) => ({
    value: code,
    words: `${code}, ${CURRENCY_NAMES.of(code)}`,
  }),
);
