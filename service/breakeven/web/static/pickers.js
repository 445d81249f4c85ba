// The calculator's lists of stored records, and the fields that follow from a choice in them.

import {
  canRun,
  catalog,
  hostsOf,
  idIn,
  ownLengths,
  recordsOf,
  suggestedHosts,
  suggestedServer,
} from "./catalog.js";
import { byId, el, fill, note, small } from "./dom.js";
import { setValue } from "./form.js";
import { counted, money, quoted, spaced } from "./format.js";
import { uploadedIn } from "./upload.js";

const MOST_HOSTS_LISTED = 60;
const WORKLOAD_FIELDS = [
  ...["input_tokens", "output_tokens", "input_tokens_cv", "output_tokens_cv", "arrival_cv", "peak_factor"],
  ...["cache_read_tokens", "cache_write_tokens", "reasoning_tokens", "kind", "steps", "deadline_hours"],
];
const SLO_FIELDS = ["latency_ms", "ttft_ms", "tpot_ms", "queue_ms", "percentile"];

/** What is known of the chosen profile: {model, accelerator, gpus, lengths}. A formula says nothing. */
export function subjectOf(form) {
  const { source, profile, uploaded, model, accelerator, gpus } = form.elements;
  if (source.value === "formula") return {};
  const record =
    source.value === "files"
      ? {
          ...uploadedIn(uploaded.value),
          model: model.value,
          accelerator: accelerator.value,
          gpus: gpus.value,
        }
      : catalog.profiles.get(idIn(profile.value));
  return {
    model: idIn(record?.model),
    accelerator: idIn(record?.accelerator),
    gpus: Number(record?.gpus),
    lengths: ownLengths(record),
  };
}

/** Moves the lengths and prices to a new profile, but for those that the user chose and that still fit. */
export function follow(form, before, now) {
  const { input_tokens: input, output_tokens: output, hardware } = form.elements;
  const suggested = [before.lengths, [input.defaultValue, output.defaultValue]].map(String);
  const isNew = now.lengths && String(now.lengths) !== String(before.lengths);
  if (isNew && suggested.includes(String([input.value, output.value]))) {
    [input.value, output.value] = now.lengths;
  }
  const server = catalog["hardware-prices"].get(hardware.value);
  if (!server || server.id === suggestedServer(before) || !canRun(server, now.accelerator)) {
    setValue(form, "hardware", suggestedServer(now));
  }
  if (now.model !== before.model) {
    const outdated = new Set(hostsOf(before.model).map(({ id }) => id));
    setHosts(form, [...chosenHosts(form).filter((id) => !outdated.has(id)), ...suggestedHosts(now.model)]);
  }
}

export function listRecords(form) {
  const named = (collection) => recordsOf(collection).map(({ id, name }) => new Option(name ?? id, id));
  const { profile, model, accelerator } = form.elements;
  offer(profile, named("profiles"));
  offer(model, [new Option("Not listed", ""), ...named("models")]);
  offer(accelerator, [new Option("Not listed", ""), ...named("accelerators")]);
  fill(byId("stored-workload"), new Option("Choose…", ""), named("workloads"));
}

export function listPrices(form) {
  const { model, accelerator } = subjectOf(form);
  form.elements.search.disabled = !model;
  const servers = recordsOf("hardware-prices").filter((server) => canRun(server, accelerator));
  const groups = Map.groupBy(servers, (server) => gpuName(server));
  const group = ([label, members]) => el("optgroup", { label }, members.map(serverOption));
  const sorted = [...groups].sort(([one], [other]) => one.localeCompare(other));
  offer(form.elements.hardware, [new Option("None chosen", ""), ...sorted.map(group)]);
  listHosts(form);
}

/** The chosen prices first. Then those that match the search, or with no search, the model's other hosts. */
export function listHosts(form) {
  const chosen = chosenHosts(form);
  const words = byId("host-search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = ({ id, provider, provider_model: name }) =>
    words.every((word) => `${id} ${provider} ${name}`.toLowerCase().includes(word));
  const found = words.length ? recordsOf("hosted-prices").filter(matches) : hostsOf(subjectOf(form).model);
  const others = found.map(({ id }) => id).filter((id) => !chosen.includes(id));
  const unlisted = others.splice(MOST_HOSTS_LISTED).length;
  fill(
    byId("host-list"),
    [...chosen, ...others].map((id) => hostChoice(form, id, chosen.includes(id))),
    unlisted > 0 && note(`${unlisted} more: add a word to the search.`),
    !found.length && note(words.length ? "No price matches." : "Search by provider or model."),
  );
}

/** Copies a stored workload's figures. One with no SLO leaves the SLO as it is. */
export function copyWorkload(form, id) {
  const workload = catalog.workloads.get(id);
  if (!workload) return;
  const unit = workload.requests_per_s == null ? "requests_per_month" : "requests_per_s";
  setValue(form, "rate_unit", unit);
  setValue(form, "rate", workload[unit]);
  setValue(form, "hourly_shape", workload.hourly_shape?.join(" "));
  for (const name of WORKLOAD_FIELDS) setValue(form, name, workload[name]);
  if (workload.slo) for (const name of SLO_FIELDS) setValue(form, name, workload.slo[name]);
}

/** Replaces a list's options, and keeps its choice. */
function offer(select, options) {
  const chosen = select.value;
  fill(select, options);
  if (chosen) setValue(select.form, select.name, chosen);
}

function gpuName(server) {
  const id = idIn(server.accelerator);
  return catalog.accelerators.get(id)?.name ?? id ?? server.gpu_name ?? "GPU not stated";
}

function serverOption(server) {
  const price =
    server.billing === "owned"
      ? money(server.purchase_price, server.currency)
      : `${quoted(server.price_per_hour, server.currency)}/h`;
  const size =
    server.accelerator || server.gpu_name
      ? `${server.gpus} × ${gpuName(server)}`
      : counted(server.gpus, "GPU");
  const parts = [server.provider, price, size, spaced(server.billing), server.name ?? server.region];
  return new Option(parts.filter(Boolean).join(", "), server.id);
}

const chosenHosts = (form) => form.elements.hosts.value.split(" ").filter(Boolean);

function setHosts(form, ids) {
  form.elements.hosts.value = [...new Set(ids)].join(" ");
}

function hostChoice(form, id, checked) {
  const price = catalog["hosted-prices"].get(id);
  const oninput = ({ target }) =>
    setHosts(
      form,
      target.checked ? [...chosenHosts(form), id] : chosenHosts(form).filter((each) => each !== id),
    );
  const rate = (name) => quoted(price[name], price.currency);
  const words = price
    ? [
        price.provider,
        small(price.provider_model),
        small(`${rate("input_per_million")} in, ${rate("output_per_million")} out`),
      ]
    : id;
  return el(
    "label",
    { class: "check" },
    el("input", { type: "checkbox", value: id, checked, oninput }),
    el("span", {}, words),
  );
}
