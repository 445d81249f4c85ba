// Every input behind a saved comparison, with its stored records spelled out, so that each sum can be redone
// from the paper.

import { counted, number, SECONDS_PER_MONTH } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { contenders } from "../answer/options.js";
import { fold } from "../answer/section.js";
import { call } from "../api.js";
import { fieldAt, inWords } from "../question/fields.js";
import { keysOf, leaves } from "../question/paths.js";
import { pinned, referencesIn, withOverrides } from "../question/references.js";

/** What no sum rests on, or what the report gives elsewhere. */
const UNLISTED =
  /(^|\.)(id|version|written_at|written_by|name|notes|source|source_date|sha256|sku|valid_from|valid_to)$|(^|\.)(fit|model|accelerator)\.|(?<!search)\.(model|accelerator|provider_model|checkpoint)$|^hosted\.price\.provider$|\.points\[/;

/**
 * The request with each reference replaced by the record that was used. What a search found is added to its
 * lists, after the options that it names.
 * @param {Api["Scenario"]} scenario
 * @param {AbortSignal} signal
 * @returns {Promise<Tree>}
 */
export async function withRecords({ request, result, pins }, signal) {
  /** @type {Tree} */
  const question = structuredClone(request);
  for (const { kind, price, profile, setup } of result.options.filter((option) => option.found_by_search)) {
    question[kind].push(kind === "hosted" ? { price } : { profile: setup ?? profile, hardware: price });
  }
  // A bare id stands for the first version that the scenario used, which is the one of its first month.
  const versions = [...pins, ...result.records];
  await Promise.all(
    referencesIn(question).map(async ({ path, collection, reference }) => {
      const used = pinned(collection, reference, versions);
      if (!used.includes("@")) return;
      const keys = keysOf(path);
      const owner = keys.slice(0, -1).reduce((inner, key) => inner[key], question);
      owner[keys[keys.length - 1]] = await call("GET", `/${collection}/${used}`, { signal });
    }),
  );
  return withOverrides(question);
}

/**
 * @param {Tree} question
 * @param {Api["Comparison"]} result
 */
export function inputs(question, result) {
  const { workloads, search, horizon, uncertainty, exchange_rates: rates } = question;
  const leading = contenders(result);
  const optionsOf = (/** @type {string} */ kind, /** @type {boolean} */ isContender) => {
    const options = result.options.filter((option) => option.kind === kind && option.name !== "today");
    const inOrder = [
      ...options.filter((each) => !each.found_by_search),
      ...options.filter((each) => each.found_by_search),
    ];
    return inOrder.flatMap((option, at) =>
      leading.includes(option) === isContender
        ? listing(option.title, { [kind]: withTiersUsed(question[kind][at], "price", option.lines) })
        : [],
    );
  };
  const others = [...optionsOf("self_hosted", false), ...optionsOf("hosted", false)];
  const lines = result.options.flatMap((option) => option.lines);
  const traffic = (/** @type {Tree} */ { current_price: price, ...workload }, /** @type {number} */ at) => {
    const name = workload.name ?? workload.id ?? (workloads.length > 1 ? `workload ${at + 1}` : null);
    const rate = workload.requests_per_s;
    return [
      listing(
        name ? `Traffic: ${name}` : "Traffic",
        workload,
        rate ? [["Requests in 730 hours", number(rate * SECONDS_PER_MONTH, 10)]] : [],
      ),
      price
        ? listing(
            `Today's price${name ? ` for ${name}` : ""}`,
            withTiersUsed({ current_price: price }, "current_price", lines),
          )
        : nothing,
    ];
  };
  return [
    workloads.map(traffic),
    listing("For every workload", { workload_overrides: question.workload_overrides }),
    optionsOf("self_hosted", true),
    optionsOf("hosted", true),
    listing("The search", { search }),
    listing("Horizon and risk", { horizon, uncertainty }),
    listing(`Exchange rates, in ${result.currency}`, { exchange_rates: rates }),
    html`<p class="note">API prices are for a million tokens. An input that is not listed has its default.</p>`,
    others.length
      ? html`<div class="screen-only">${fold("The other options' inputs", others)}</div>`
      : nothing,
  ];
}

/**
 * Without the tiers of its price that no line is billed at. A line's name gives its tier's threshold.
 * @param {Tree} owner
 * @param {string} key
 * @param {Api["Line"][]} lines
 */
function withTiersUsed(owner, key, lines) {
  const isUsed = (/** @type {Tree} */ tier) =>
    lines.some(({ name }) => name.match(/above ([\d,]+\d)/)?.[1] === number(tier.above_input_tokens));
  const price = owner[key];
  return price?.tiers ? { ...owner, [key]: { ...price, tiers: price.tiers.filter(isUsed) } } : owner;
}

/**
 * @param {string} title
 * @param {Tree} values
 * @param {string[][]} [more]
 */
function listing(title, values, more = []) {
  const all = leaves(values);
  const byPath = new Map(all);
  const runs = all.filter(([path]) => /\.points\[\d+\]\.input_tokens$/.test(path)).length;
  const rows = all.flatMap(([path, value]) => {
    const field = fieldAt(path);
    if (UNLISTED.test(path) || [null, undefined, field.usual ?? false].includes(value) || value.length === 0)
      return [];
    const words =
      path.endsWith("curve.type") && runs ? counted(runs, "benchmark run") : inWords(field, value);
    return [[labelled(path, field.label, byPath), words]];
  });
  const row = (/** @type {string[]} */ [label, words]) =>
    html`<div class=${words.length > 60 ? "long" : nothing}><dt>${label}</dt><dd>${words}</dd></div>`;
  return rows.length
    ? html`<div class="inputs"><h3>${title}</h3><dl>${[...rows, ...more].map(row)}</dl></div>`
    : nothing;
}

/**
 * A label that tells a field from its namesakes in the same option.
 * @param {string} path
 * @param {string} label
 * @param {Map<string, unknown>} byPath
 */
function labelled(path, label, byPath) {
  const [, tier] = path.match(/tiers\[(\d+)\]/) ?? [];
  if (tier) return `Tier ${Number(tier) + 1}: ${label}`;
  if (path.includes("peak_hardware.")) return `Peaks: ${label}`;
  return path.includes("extra_costs[")
    ? `${byPath.get(path.replace(/\w+$/, "name"))}: ${label.toLowerCase()}`
    : label;
}
