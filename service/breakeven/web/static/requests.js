// The calculator's values, as the requests that the API takes. A blank field is left out.

import { catalog, idIn } from "./catalog.js";
import { numberIn, parseNumber, shareIn, textIn } from "./form.js";
import { uploadedIn } from "./upload.js";

const SEARCH_LIMIT = 3;
const MAX_NAME_LENGTH = 300;

const numbersIn = (values, ...names) =>
  Object.fromEntries(names.map((name) => [name, numberIn(values, name)]));
const wordsIn = (values, name) =>
  textIn(values, name)
    ?.split(/[\s,;]+/)
    .filter(Boolean);

/** `comparison` is null until there is something to compare. `model` is the profile's, if it is known. */
export function requestsFrom(values, model) {
  const profile = profileIn(values);
  const workload = workloadIn(values);
  const [hardware, fleetName] = hardwareIn(values);
  const hosted = hostedIn(values, model);
  const search = values.has("search") && model ? { model, limit: SEARCH_LIMIT } : undefined;
  const as_of = textIn(values, "as_of");
  const sizing = {
    max_utilization: shareIn(values, "max_utilization"),
    max_wait_ms: numberIn(values, "max_wait_ms"),
    extrapolate: values.has("extrapolate") || undefined,
  };
  const staff = numberIn(values, "staff");
  const fleet = {
    name: fleetName,
    profile,
    hardware,
    ...sizing,
    scaling: textIn(values, "scaling"),
    spare_replicas: numberIn(values, "spare_replicas"),
    extra_costs: staff === undefined ? undefined : [{ name: "Staff and other costs", per_month: staff }],
  };
  const comparison = {
    workloads: [workload],
    self_hosted: hardware ? [fleet] : [],
    hosted,
    search,
    as_of,
    currency: currencyIn(values),
    exchange_rates: exchangeRatesIn(values),
  };
  return {
    recommendation: { profile, workload, hardware, ...sizing, as_of },
    comparison: hardware || hosted.length || search ? comparison : null,
  };
}

function profileIn(values) {
  switch (values.get("source")) {
    case "files":
      return {
        ...uploadedIn(values.get("uploaded")),
        ...numbersIn(values, "gpus", "kv_capacity_tokens"),
        model: textIn(values, "model"),
        accelerator: textIn(values, "accelerator"),
        weight_precision: textIn(values, "weight_precision"),
      };
    case "formula":
      return {
        curve: { type: "power_law", ...numbersIn(values, "single_request_tokens_per_s", "exponent") },
        gpus: numberIn(values, "formula_gpus"),
        batching: textIn(values, "batching"),
        max_batch_size: numberIn(values, "max_batch_size"),
      };
    default:
      return values.get("profile");
  }
}

function workloadIn(values) {
  const limits = numbersIn(values, "latency_ms", "ttft_ms", "tpot_ms", "queue_ms");
  const hasSlo = Object.values(limits).some((limit) => limit !== undefined);
  return {
    [values.get("rate_unit")]: numberIn(values, "rate"),
    ...numbersIn(values, "input_tokens", "output_tokens", "input_tokens_cv", "output_tokens_cv"),
    ...numbersIn(values, "cache_read_tokens", "cache_write_tokens", "reasoning_tokens"),
    ...numbersIn(values, "arrival_cv", "peak_factor", "steps", "deadline_hours"),
    hourly_shape: wordsIn(values, "hourly_shape")?.map(parseNumber),
    kind: textIn(values, "kind"),
    slo: hasSlo ? { ...limits, percentile: numberIn(values, "percentile") } : undefined,
  };
}

/** The hardware, and a name for the option that runs on it. */
function hardwareIn(values) {
  const server = { gpus: numberIn(values, "server_gpus"), currency: currencyIn(values) };
  switch (values.get("server")) {
    case "rented":
      return [
        { billing: "on_demand", ...server, ...numbersIn(values, "price_per_hour") },
        "Self-hosted, rented",
      ];
    case "owned": {
      const costs = numbersIn(values, "purchase_price", "life_months", "running_cost_per_month");
      return [{ billing: "owned", ...server, ...costs }, "Self-hosted, owned"];
    }
    default: {
      const id = textIn(values, "hardware");
      const provider = catalog["hardware-prices"].get(id)?.provider;
      return [id, provider && `Self-hosted on ${provider}`.slice(0, MAX_NAME_LENGTH)];
    }
  }
}

function hostedIn(values, model) {
  const discount = shareIn(values, "discount");
  const ids = wordsIn(values, "hosts") ?? [];
  const names = hostNames(ids, model);
  const hosted = ids.map((price, at) => ({ name: names[at], price, discount }));
  if (!values.has("own_price")) return hosted;
  const rates = numbersIn(values, "input_per_million", "output_per_million", "cache_read_per_million");
  const name = textIn(values, "price_name") ?? "Quoted API";
  return [...hosted, { name, price: { ...rates, currency: currencyIn(values) }, discount }];
}

/** Short names for hosted options. Where two would be the same, the service names them by id. */
function hostNames(ids, model) {
  const names = ids.map((id) => {
    const price = catalog["hosted-prices"].get(id);
    const sameModel = model && idIn(price?.model) === model;
    return price && `${price.provider} ${sameModel ? "API" : price.provider_model}`.slice(0, MAX_NAME_LENGTH);
  });
  return names.map((name) => (names.indexOf(name) === names.lastIndexOf(name) ? name : undefined));
}

const currencyIn = (values) => textIn(values, "currency")?.toUpperCase();

/** From text such as "EUR=1.08 GBP=1.27". */
function exchangeRatesIn(values) {
  const pairs = textIn(values, "exchange_rates")
    ?.split(/\s+/)
    .map((pair) => pair.split("="));
  return (
    pairs && Object.fromEntries(pairs.map(([code, rate = ""]) => [code.toUpperCase(), parseNumber(rate)]))
  );
}
