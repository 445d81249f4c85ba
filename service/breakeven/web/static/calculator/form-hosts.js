// The hosted APIs: those that were chosen, a search for more, and prices that are typed.

import { counted } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { idIn } from "../question/references.js";
import { actions, fold, grid, group, remark } from "./form.js";
import { currencyField, extraCostFields, movingFields, OTHERS_FOLLOW } from "./form-terms.js";
import { dropExampleHosts } from "./guesses.js";
import { ratesOf } from "./offers.js";
import { modelInMind, storedAs } from "./starts.js";

/** @import { Form, Part } from "./form.js" */

const MOST_LISTED = 30;
const TYPED_NAME = "Quoted API";

/**
 * @param {Form} form
 * @param {() => void} redraw
 */
export function hostsGroup(form, redraw) {
  const { draft } = form;
  const hosts = draft.items("hosted").map((path) => form.part(path));
  const chosen = hosts.map((host) => idIn(storedAs(host.get("price"))));
  const add = (/** @type {Tree[]} */ ...added) => {
    dropExampleHosts(draft);
    for (const host of added) draft.append("hosted", host);
  };
  const typed = hosts
    .filter((host) => host.get("name")?.startsWith(TYPED_NAME))
    .map((host) => host.get("name"));
  const names = [TYPED_NAME, ...typed.map((_, at) => `${TYPED_NAME} ${at + 2}`)];
  const suggested = draft.get("search") ? [] : draft.catalog.suggestedHosts(modelInMind(draft));
  const missing = suggested.filter((id) => !chosen.includes(id));
  return group(
    "Hosted APIs",
    html`<div>${hosts.map((host) => (storedAs(host.get("price")) ? storedHost(host) : typedHost(host)))}</div>`,
    priceSearch(form, chosen, (price) => add({ price }), redraw),
    actions(
      missing.length
        ? form.button(`Add ${counted(missing.length, "API")} for this model`, () =>
            add(...missing.map((price) => ({ price }))),
          )
        : nothing,
      form.button("Type an API price", () =>
        add({ name: names.find((name) => !typed.includes(name)), price: {} }),
      ),
    ),
  );
}

/** @param {Part} host */
function storedHost(host) {
  const { form, draft } = host;
  const price = host.at("price");
  const reference = storedAs(host.get("price"));
  const [provider, model] = [price.get("provider"), price.get("provider_model")];
  const rates = {
    input_per_million: price.get("input_per_million"),
    output_per_million: price.get("output_per_million"),
  };
  const isPriced = Object.values(rates).every((rate) => typeof rate === "number");
  form.controls.push({
    label: provider ?? "API price",
    kind: "choice",
    path: price.path,
    paths: [price.path],
  });
  return html`<div class="host">
    <details class="item">
      <summary class=${draft.isGuess(price.path) ? "guess" : nothing}>${provider ?? reference}
        <small>${model}</small><small>${isPriced ? ratesOf(rates, price.get("currency") ?? "USD") : nothing}</small></summary>
      ${provider ? grid(rateFields(price), remark(OTHERS_FOLLOW), termFields(host)) : nothing}
    </details>
    ${form.button("Remove", () => draft.remove(host.path), `Remove ${provider ?? ""} ${model ?? reference}`)}
    ${form.markAt(price.path)}
  </div>`;
}

/** @param {Part} host */
function typedHost(host) {
  const { form, draft } = host;
  const name = host.get("name") ?? host.get("price.name") ?? "A typed price";
  return html`<div class="host" role="group" aria-label=${name}>
    <div class="item"><p>${name}</p></div>
    ${form.button("Remove", () => draft.remove(host.path), `Remove ${name}`)}
    ${grid(rateFields(host.at("price")))}
    ${fold("Discount, caching and limits", termFields(host))}
  </div>`;
}

/** @param {Part} price */
const rateFields = (price) => [
  price.field("input_per_million", { required: true }),
  price.field("output_per_million", { required: true }),
  remark("Prices are for a million tokens."),
];

/** @param {Part} host */
function termFields(host) {
  const price = host.at("price");
  const isProvisioned = (host.get("provisioning") ?? "none") !== "none" || price.get("provisioned") != null;
  return [
    host.fields("discount"),
    host.field("name", { label: "Name of the API" }),
    price.fields(
      "cache_read_per_million",
      "cache_write_per_million",
      "cache_write_1h_per_million",
      "min_cache_tokens",
    ),
    price.fields("batch_discount", "batch_cache_read_per_million", "per_1k_requests"),
    currencyField(price),
    price.fields("max_requests_per_minute", "max_tokens_per_minute", "max_context_tokens"),
    price.field("max_input_tokens", { label: "Its longest input" }),
    price.fields("cache_reads_count_towards_limits"),
    price.field("ttft_ms", { label: "Its first token (ms)" }),
    price.field("tpot_ms", { label: "Its time per token (ms)" }),
    host.fields("token_multiplier", "output_multiplier", "minimum_spend_per_month", "provisioning"),
    price
      .at("provisioned")
      .fieldsIf(
        isProvisioned,
        "price_per_unit_month",
        "tokens_per_minute",
        "output_weight",
        "cache_read_weight",
        "min_units",
        "unit_step",
      ),
    movingFields(host),
    extraCostFields(host, "Other costs"),
  ];
}

/**
 * @param {Form} form
 * @param {(string | undefined)[]} chosen
 * @param {(id: string) => void} add
 * @param {() => void} redraw
 */
function priceSearch(form, chosen, add, redraw) {
  const words = form.priceSearch.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (/** @type {Tree} */ { id, provider, provider_model: model }) =>
    !chosen.includes(id) && words.every((word) => `${id} ${provider} ${model}`.toLowerCase().includes(word));
  const found = form.draft.catalog.list("hosted-prices").filter(matches);
  const onInput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    form.priceSearch = target.value;
    redraw();
  };
  const offer = (/** @type {Tree} */ price) =>
    html`<button type="button" @click=${() => form.edit(() => add(price.id))}>Add ${price.provider}
      <small>${price.provider_model}</small><small>${ratesOf(price, price.currency)}</small></button>`;
  const results =
    () => html`<div id="host-list" role="group" aria-label="Prices that match, per million tokens">
    ${found.slice(0, MOST_LISTED).map(offer)}
    ${found.length > MOST_LISTED ? html`<p class="note">${found.length - MOST_LISTED} more: add a word to the search.</p>` : nothing}
    ${found.length ? nothing : html`<p class="note">No other price matches.</p>`}
  </div>`;
  return grid(html`<div class="field wide">
    <label for="host-search">Find an API's price</label>
    <input id="host-search" type="search" placeholder="A provider or a model" .value=${form.priceSearch} @input=${onInput}>
    ${words.length ? results() : nothing}
  </div>`);
}
