// The stored records that the calculator offers, and which of them go with a profile.

import { listAll } from "./api.js";

const COLLECTIONS = ["profiles", "models", "accelerators", "workloads", "hardware-prices", "hosted-prices"];

/** A Map of id to record for each collection, with the prices in force on `day`. */
export const catalog = { day: null };

/** `day` is "" for today. */
export async function loadCatalog(day, options) {
  const lists = await Promise.all(
    COLLECTIONS.map((name) => listAll(name, day ? { as_of: day } : {}, options)),
  );
  options.signal.throwIfAborted();
  COLLECTIONS.forEach((name, at) => {
    catalog[name] = new Map(lists[at].map((record) => [record.id, record]));
  });
  catalog.day = day;
}

export const recordsOf = (collection) => [...catalog[collection].values()];

/** The id in `id` or `id@version`. A value given inline has none. */
export const idIn = (reference) => (typeof reference === "string" && reference.split("@")[0]) || undefined;

/** Whether the service would take this server for a profile of that accelerator. */
export const canRun = (server, accelerator) =>
  !accelerator || !idIn(server.accelerator) || idIn(server.accelerator) === accelerator;

export const hostsOf = (model) => recordsOf("hosted-prices").filter((p) => model && idIn(p.model) === model);

/** The id of the on-demand server that holds a replica at the lowest list price for a GPU, or else "". */
export function suggestedServer({ accelerator, gpus }) {
  const servers = recordsOf("hardware-prices")
    .filter((server) => accelerator && idIn(server.accelerator) === accelerator && !(server.gpus < gpus))
    .filter((server) => server.billing === "on_demand" && server.currency === "USD")
    .sort((one, other) => one.price_per_hour / one.gpus - other.price_per_hour / other.gpus);
  return servers[0]?.id ?? "";
}

/** The ids of a model's cheapest, middle and dearest hosts, by input price, so as to take no side. */
export function suggestedHosts(model) {
  const hosts = hostsOf(model)
    .filter((price) => price.currency === "USD")
    .sort((one, other) => one.input_per_million - other.input_per_million);
  const places = hosts.length ? [0, Math.floor(hosts.length / 2), hosts.length - 1] : [];
  return [...new Set(places.map((at) => hosts[at].id))];
}

/** The pair of lengths that a profile was measured at most often, or else its middle run's. */
export function ownLengths(profile) {
  const tenths = (tokens) => Math.round(tokens * 10) / 10;
  const pairs = (profile?.curve?.points ?? [])
    .map((point) => [tenths(point.input_tokens), tenths(point.output_tokens)])
    .sort((one, other) => one[0] + one[1] - other[0] - other[1]);
  const [commonest] = [...Map.groupBy(pairs, String).values()].sort(
    (one, other) => other.length - one.length,
  );
  return commonest?.length > 1 ? commonest[0] : pairs[Math.floor(pairs.length / 2)];
}
