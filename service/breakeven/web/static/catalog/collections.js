// The collections that the catalog page shows, and what it calls their records and their fields.

import { counted, NONE, quoted } from "/static/format.js";
import { addressOf } from "../browsing/view.js";
import { fieldAt, inWords } from "../question/fields.js";
import { keysOf, leaves } from "../question/paths.js";
import { idIn } from "../question/references.js";

/** @import { Column } from "../answer/table.js" */
/** @import { Control } from "../browsing/control.js" */

/**
 * @typedef {object} Collection
 * @property {string} name As in the service's routes.
 * @property {string} title
 * @property {string} noun
 * @property {boolean} isDated Whether its versions are entries on a timeline.
 * @property {string} about What its figures are.
 * @property {Column<Tree>[]} columns Those of a list, after the name.
 * @property {string[]} mainFields The form folds the others.
 * @property {string} files What its import reads.
 * @property {string[]} importOptions
 * @property {string} needed The option without which a record that lacks it cannot be stored.
 */

/** @type {Column<Tree>} */
const SINCE = { title: "In force from", cell: ({ valid_from }) => valid_from };

/**
 * @param {string} title
 * @param {string} key
 * @returns {Column<Tree>}
 */
const column = (title, key) => ({
  title,
  cell: (record) => (record[key] == null ? NONE : shown(record, key, record[key])),
  numeric: ["money", "count"].includes(fieldAt(key).kind),
});

/** @type {Collection[]} */
export const COLLECTIONS = [
  {
    name: "hosted-prices",
    title: "API prices",
    noun: "price",
    isDated: true,
    about: "Prices are for a million tokens.",
    columns: [
      column("Input", "input_per_million"),
      column("Cache read", "cache_read_per_million"),
      column("Output", "output_per_million"),
      SINCE,
    ],
    mainFields: ["input_per_million", "output_per_million", "cache_read_per_million", "batch_discount"],
    files: "a table of your own quotes, or the price list of LiteLLM, OpenRouter or genai-prices",
    importOptions: ["provider", "valid_from", "currency", "token_unit"],
    needed: "provider",
  },
  {
    name: "hardware-prices",
    title: "Server prices",
    noun: "price",
    isDated: true,
    about: "Prices are for the whole server.",
    columns: [
      column("GPUs", "gpus"),
      column("Billing", "billing"),
      {
        title: "Price",
        numeric: true,
        cell: ({ price_per_hour, purchase_price, currency }) =>
          `${quoted(price_per_hour ?? purchase_price, currency)} ${price_per_hour == null ? "to buy" : "an hour"}`,
      },
      SINCE,
    ],
    mainFields: ["price_per_hour", "upfront_price", "term_months", "purchase_price", "life_months"],
    files: "a table of your own quotes, or a cloud's list from SkyPilot",
    importOptions: [
      "provider",
      "valid_from",
      "currency",
      "price_per",
      "price_period",
      "gpus",
      "billing",
      "accelerator",
    ],
    needed: "provider",
  },
  {
    name: "profiles",
    title: "Profiles",
    noun: "profile",
    isDated: false,
    about: "A profile is how fast one replica of a model runs on its GPUs.",
    columns: [
      column("GPUs", "gpus"),
      column("Engine", "engine"),
      column("Weights", "weight_precision"),
      {
        title: "Speed",
        cell: ({ curve }) => (curve.points ? counted(curve.points.length, "run") : "Not measured"),
      },
    ],
    mainFields: ["name", "model", "accelerator", "gpus", "engine", "max_batch_size"],
    files: "the results of a benchmark, or a table of its runs",
    importOptions: [
      "id",
      "name",
      "gpus",
      "model",
      "accelerator",
      "engine",
      "time_unit",
      "concurrency",
      "input_tokens",
      "output_tokens",
    ],
    needed: "gpus",
  },
];

/** The fields that name a record of another collection. */
export const LINKS = { model: "models", accelerator: "accelerators" };

/** @param {string} label @param {Record<string, string>} choices @returns {Control} */
const choice = (label, choices) => ({ label, kind: "choice", choices });

/**
 * What stored records and their imports have, and a question does not.
 * @type {Record<string, Control>}
 */
const FIELDS = {
  id: { label: "Id", kind: "text", hint: "In lower case, with no spaces." },
  valid_from: { label: "In force from", kind: "date" },
  valid_to: { label: "No longer in force on", kind: "date" },
  source_date: { label: "Date of the source", kind: "date" },
  notes: { label: "Notes", kind: "text", isLong: true },
  currency: { label: "Currency", kind: "text", hint: "A code such as EUR. Amounts are not converted." },
  gpus: { label: "GPUs", kind: "count" },
  gpu_name: { label: "Provider's name for the GPU", kind: "text" },
  sku: { label: "SKU", kind: "text" },
  token_unit: choice("Prices are for", {
    million: "A million tokens",
    thousand: "A thousand tokens",
    token: "One token",
  }),
  price_per: choice("Prices are for", { gpu: "One GPU", server: "The whole server" }),
  price_period: choice("Time that a price covers", {
    second: "A second",
    minute: "A minute",
    hour: "An hour",
    day: "A day",
    month: "A month",
    year: "A year",
    term: "The whole term",
  }),
};

/** @param {string} path @returns {Control} */
export const controlAt = (path) => (Object.hasOwn(FIELDS, path) ? FIELDS[path] : fieldAt(path));

/**
 * A field's label, with the part of the record that it is in.
 * @param {string} path
 */
export function labelOf(path) {
  const [part, place] = keysOf(path);
  const { label } = controlAt(path);
  if (part === "tiers") return `Tier ${Number(place) + 1}: ${label}`;
  return part === "provisioned" ? `Provisioned: ${label}` : label;
}

/** The service writes these. */
const STAMP = ["id", "version", "written_at", "written_by"];

/**
 * What a record says, by path. Benchmark runs are left out, and so are the parts that it does not have.
 * @param {Tree} record
 * @returns {Map<string, any>}
 */
export function fieldsOf(record) {
  const { fit: _fit, curve, ...own } = record;
  const { points: _points, drift: _drift, timed_by: _timedBy, ...formula } = curve ?? {};
  return new Map(
    leaves({ ...own, curve: formula }).filter(
      ([path]) => ![...STAMP, "tiers", "provisioned"].includes(path) && !/^(model|accelerator)\./.test(path),
    ),
  );
}

/**
 * @param {Tree} record
 * @param {string} path
 * @param {unknown} value
 * @returns {string}
 */
export function shown(record, path, value) {
  const field = controlAt(path);
  return field.kind === "money" && value != null ? quoted(value, record.currency) : inWords(field, value);
}

/** A table shows these in columns of their own, so they are not listed among its changes. */
const PROVENANCE = ["valid_from", "source", "source_date"];

/**
 * A line for each field in which two versions differ.
 * @param {Tree} before
 * @param {Tree} after
 */
export function differences(before, after) {
  const [old, now] = [fieldsOf(before), fieldsOf(after)];
  const lines = [...new Set([...now.keys(), ...old.keys()])]
    .filter((path) => !PROVENANCE.includes(path) && (old.get(path) ?? null) !== (now.get(path) ?? null))
    .map((path) =>
      path === "notes"
        ? "The notes changed."
        : `${labelOf(path)}: ${shown(before, path, old.get(path))} → ${shown(after, path, now.get(path))}`,
    );
  const [oldRuns, runs] = [before, after].map(({ curve }) => curve?.points ?? []);
  if (JSON.stringify(oldRuns) !== JSON.stringify(runs)) {
    lines.push(`${counted(runs.length, "run")} in place of ${counted(oldRuns.length, "run")}`);
  }
  return lines;
}

/** @param {Tree} record @returns {string} */
export function titleOf({ id, name, provider, provider_model, sku, gpu_name, accelerator }) {
  const product = provider_model ?? sku ?? gpu_name ?? idIn(accelerator);
  return name ?? (provider && product ? `${product} at ${provider}` : id);
}

/**
 * @param {Collection} collection
 * @param {Record<string, string>} [more]
 */
export const addressIn = ({ name }, more) => addressOf({ in: name, ...more });

/**
 * @param {Collection} collection
 * @param {string} id
 */
export const pathOf = ({ name }, id) => `/${name}/${encodeURIComponent(id)}`;
