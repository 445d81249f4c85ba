// What the user would run: setups of their own, each a profile on a server.

import { counted, quoted } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { FIELDS } from "../question/fields.js";
import { idIn } from "../question/references.js";
import { currencyAt } from "./amounts.js";
import { actions, fold, grid, group, remark } from "./form.js";
import { benchmarkFiles } from "./form-files.js";
import { currencyField, movingFields, OTHERS_FOLLOW } from "./form-terms.js";
import { leaveExample } from "./guesses.js";
import { asOffers, byName, serverOffers } from "./offers.js";
import {
  chooseStored,
  followsCatalog,
  serverTabOf,
  showServerTab,
  showSpeedTab,
  speedTabOf,
  storedAs,
} from "./starts.js";

/** @import { Form, Part } from "./form.js" */
/** @import { Uploads } from "./uploads.js" */

const SPEED_TABS = { stored: "Stored", files: "Benchmark", formula: "Formula", estimate: "Estimate" };
const SERVER_TABS = { stored: "Stored", rented: "I rent", owned: "I buy" };
const RENTALS = { on_demand: "On demand", spot: "Spot", reserved: "Reserved" };

/**
 * @param {Form} form
 * @param {Uploads} uploads
 */
export function setupGroups(form, uploads) {
  const { draft } = form;
  const setups = draft.items("self_hosted");
  return setups.map((path, at) => {
    const setup = form.part(path);
    const title = setups.length > 1 ? `Setup ${at + 1}` : "Your setup";
    const chooseSpeed = (/** @type {string} */ tab) => {
      showSpeedTab(draft, path, tab);
      leaveExample(draft);
    };
    return group(
      title,
      form.tabs(
        title,
        "Where its speed comes from",
        SPEED_TABS,
        speedTabOf(setup.get("profile")),
        chooseSpeed,
      ),
      speedFields(setup, uploads),
      form.tabs(title, "What its server costs", SERVER_TABS, serverTabOf(setup.get("hardware")), (tab) =>
        showServerTab(draft, path, tab),
      ),
      formerGpuNote(setup),
      serverFields(setup),
      fold(
        "Scaling, name, and what moves when",
        scalingFields(setup),
        actions(form.button(`Remove ${title.toLowerCase()}`, () => draft.remove(path))),
      ),
    );
  });
}

/**
 * @param {Part} setup
 * @param {Uploads} uploads
 */
function speedFields(setup, uploads) {
  const { draft } = setup;
  const profile = setup.at("profile");
  const tab = speedTabOf(setup.get("profile"));
  const link = { required: tab === "estimate", blank: tab === "estimate" ? "Choose…" : "Not listed" };
  const linkField = (/** @type {string} */ key) =>
    profile.field(key, { ...link, shows: idIn(profile.get(key)), offers: byName(draft.catalog, `${key}s`) });
  const links = () => [linkField("model"), linkField("accelerator")];
  const gpus = () =>
    profile.field("gpus", { required: tab === "files" && Boolean(profile.get("curve.points")) });
  const engine = (/** @type {unknown[]} */ ...first) =>
    fold(
      "Engine settings",
      first,
      profile.fields("weight_precision", "kv_precision", "kv_capacity_tokens", "kv_capacity_gib"),
      profile.fields(
        "kv_sliding_tokens",
        "gpu_memory_utilization",
        "max_batched_tokens",
        "batching",
        "topology",
        "data_parallel_ranks",
      ),
      profile.fieldsIf(profile.get("topology") === "disaggregated", "prefill_gpus"),
      setup.fieldsIf(profile.get("batching") === "static", "max_wait_ms"),
      profile.fields("prefix_caching"),
      setup.fields("extrapolate"),
    );
  switch (tab) {
    case "files":
      return [
        grid(
          benchmarkFiles(setup, uploads),
          gpus(),
          links(),
          remark("The model and the GPU find the prices that match, and the memory ceiling."),
        ),
        engine(profile.fields("max_batch_size")),
      ];
    case "formula":
      return [
        grid(formulaFields(profile.at("curve")), gpus(), profile.fields("max_batch_size")),
        engine(links()),
      ];
    case "estimate":
      return [
        grid(links(), gpus(), remark("Estimated from the GPU's specifications. A benchmark is more exact.")),
        engine(profile.fields("max_batch_size")),
      ];
    default: {
      const write = (/** @type {string} */ id) => {
        chooseStored(draft, profile.path, id);
        leaveExample(draft);
      };
      const shows = storedAs(setup.get("profile"));
      return [
        grid(
          setup.field("profile", {
            wide: true,
            required: true,
            offers: byName(draft.catalog, "profiles"),
            shows,
            write,
          }),
        ),
        shows ? engine(links(), gpus(), profile.fields("max_batch_size")) : nothing,
      ];
    }
  }
}

/** @param {Part} curve */
function formulaFields(curve) {
  if (curve.get("type") === "step_model")
    return curve.fields("base_ms", "per_token_ms", "per_context_token_ms");
  return [
    curve.field("single_request_tokens_per_s", { required: true }),
    curve.field("exponent", { required: true }),
    remark("A batch of n runs at that speed × n to the power of the exponent, in all."),
    curve.fieldsIf(false, "overhead_ms"),
  ];
}

/** @param {Part} setup */
function formerGpuNote(setup) {
  const { draft } = setup;
  const [gpu, server] = [setup.get("$formerGpu"), setup.at("hardware").path];
  if (!gpu || (draft.get(server) && !draft.isGuess(server))) return nothing;
  const name = draft.catalog.find("accelerators", gpu)?.name ?? gpu;
  return html`<p class="error mild" role="status">Your server was for the ${name}, so it is put aside. Choose one for this GPU.</p>`;
}

/** @param {Part} setup */
function serverFields(setup) {
  const server = setup.at("hardware");
  if (serverTabOf(setup.get("hardware")) !== "stored") {
    return [grid(priceFields(server)), fold("More about the server", ownershipFields(server))];
  }
  const isKnown = server.get("billing") != null;
  return [
    grid(storedServer(setup, "hardware")),
    isKnown
      ? fold("Adjust this price", priceFields(server), ownershipFields(server), remark(OTHERS_FOLLOW))
      : nothing,
  ];
}

/**
 * @param {Part} setup
 * @param {string} key
 */
function storedServer(setup, key) {
  const { draft } = setup;
  return setup.field(key, {
    wide: true,
    required: key === "peak_hardware",
    offers: serverOffers(draft.catalog, idIn(setup.get("profile.accelerator"))),
    shows: storedAs(setup.get(key)),
    write: (id) => chooseStored(draft, setup.at(key).path, id),
  });
}

/** @param {Part} server */
function priceFields(server) {
  const key = server.get("billing") === "owned" ? "purchase_price" : "price_per_hour";
  const [price, gpus, isPerGpu] = [server.get(key), server.get("gpus"), server.get("$priceOf") === "gpu"];
  const currency = currencyAt(server.draft, server.path);
  const amount = (/** @type {number} */ value) => quoted(Number(value.toPrecision(8)), currency);
  const both =
    typeof price === "number" &&
    gpus > 0 &&
    `${amount(isPerGpu ? price * gpus : price)}${key === "price_per_hour" ? " an hour" : ""} for a server of ` +
      `${counted(gpus, "GPU")}, which is ${amount(isPerGpu ? price : price / gpus)} a GPU.`;
  const isStored = followsCatalog(server.get(""));
  const whatIsSold = () => [
    server.field("$priceOf", {
      kind: "choice",
      label: "That is for",
      usual: "server",
      choices: { server: "The server", gpu: "One GPU" },
    }),
    server.field("gpus", { required: true }),
    key === "purchase_price"
      ? nothing
      : server.field("billing", {
          choices: RENTALS,
          usual: "on_demand",
          write: (to) => chooseBilling(server, to),
        }),
  ];
  return [
    server.field(key, {
      required: true,
      ...(isStored && gpus > 1 ? { label: `${FIELDS[key].label}, for ${gpus} GPUs` } : {}),
    }),
    isStored ? nothing : whatIsSold(),
    key === "purchase_price" ? server.field("life_months", { required: true }) : nothing,
    server.fieldsIf(server.get("billing") === "reserved", "term_months", "upfront_price"),
    server.fieldsIf(server.get("billing") === "spot", "interruption_allowance"),
    both ? remark(both) : nothing,
  ];
}

/**
 * The service refuses one kind of billing's fields on another, so they are put aside with it.
 * @param {Part} server
 * @param {string} to
 */
function chooseBilling(server, to) {
  const from = server.get("billing");
  for (const key of ["term_months", "upfront_price", "interruption_allowance"]) {
    server.draft.switchTab(server.at(key).path, { from, to });
  }
  server.set("billing", to);
}

/** @param {Part} server */
function ownershipFields(server) {
  return [
    server.fieldsIf(
      server.get("billing") === "owned",
      ...["running_cost_per_month", "support_per_month", "rack_space_per_month", "resale_value"],
      ...["cost_of_capital_per_year", "power_kw", "idle_power_share", "pue", "energy_price_per_kwh"],
    ),
    currencyField(server),
    followsCatalog(server.get(""))
      ? nothing
      : server.field("accelerator", {
          label: "Its GPU",
          blank: "Not listed",
          shows: idIn(server.get("accelerator")),
          offers: byName(server.draft.catalog, "accelerators"),
        }),
  ];
}

/** @param {Part} setup */
function scalingFields(setup) {
  const { draft } = setup;
  const scaling = setup.get("scaling") ?? "fixed";
  const chooseScaling = (/** @type {string} */ to) => {
    for (const key of ["overflow_to", "peak_hardware", "base_servers"]) {
      draft.switchTab(setup.at(key).path, { from: scaling, to });
    }
    setup.set("scaling", to);
  };
  const hosts = draft
    .items("hosted")
    .map(
      (host) =>
        draft.get(`${host}.name`) ??
        idIn(storedAs(draft.get(`${host}.price`))) ??
        draft.get(`${host}.price.name`),
    );
  const hasBase = ["overflow", "blend"].includes(scaling);
  return [
    setup.field("scaling", { wide: true, write: chooseScaling }),
    scaling === "blend" ? storedServer(setup, "peak_hardware") : nothing,
    hasBase
      ? setup.field("overflow_to", {
          wide: true,
          required: scaling === "overflow",
          offers: asOffers(hosts.filter(Boolean)),
        })
      : nothing,
    setup.fieldsIf(hasBase, "base_servers"),
    setup.fieldsIf(scaling === "serverless", "idle_timeout_s", "cold_start_s"),
    setup.fields("scale_up_minutes", "output_multiplier"),
    setup.field("name", { label: "Name of the setup" }),
    movingFields(setup),
  ];
}
