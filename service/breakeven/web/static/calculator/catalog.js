// The stored records that the calculator offers, and which of them go together.

import { asProblem, call, listAll } from "../api.js";
import { idIn } from "../question/references.js";

/** @import { CallOptions } from "../api.js" */

const COLLECTIONS = ["profiles", "models", "accelerators", "workloads", "hardware-prices", "hosted-prices"];

export class Catalog {
  /**
   * @param {Record<string, Tree[]>} [lists] The records in force, by collection.
   * @param {string} [day] The day on which they are in force.
   */
  constructor(lists = {}, day = new Date().toISOString().slice(0, 10)) {
    this.lists = lists;
    this.day = day;
    /** @type {Map<string, Tree | undefined>} */
    this.byReference = new Map(
      Object.entries(lists).flatMap(([name, list]) => list.map((record) => [`${name}/${record.id}`, record])),
    );
  }

  /**
   * @param {string | undefined} day Whose prices to list. Today's, by default.
   * @param {CallOptions} options
   */
  static async load(day, options) {
    const lists = COLLECTIONS.map(async (name) => [
      name,
      await listAll(`/${name}`, day ? { as_of: day } : {}, options),
    ]);
    return new Catalog(Object.fromEntries(await Promise.all(lists)), day || undefined);
  }

  /**
   * Reads the records that are named with a version. One that is missing is left for the answer to explain.
   * @param {{collection: string, reference: string}[]} references
   * @param {CallOptions} options
   */
  async readVersions(references, options) {
    for (const { collection, reference } of references) {
      const key = `${collection}/${reference}`;
      if (!reference.includes("@") || this.byReference.has(key)) continue;
      const record = await call("GET", `/${collection}/${encodeURIComponent(reference)}`, options).catch(
        (error) => {
          if (!asProblem(error).status) throw error;
        },
      );
      this.byReference.set(key, record);
    }
  }

  /** @param {string} collection */
  list(collection) {
    return this.lists[collection] ?? [];
  }

  /**
   * @param {string} collection
   * @param {unknown} reference
   */
  find(collection, reference) {
    return this.byReference.get(`${collection}/${reference}`);
  }

  /**
   * The servers that the service would take for a profile of that accelerator.
   * @param {string | undefined} accelerator
   */
  serversFor(accelerator) {
    return this.list("hardware-prices").filter(
      (server) => !accelerator || !idIn(server.accelerator) || idIn(server.accelerator) === accelerator,
    );
  }

  /**
   * The id of the on-demand server that holds a replica at the lowest list price for a GPU, and then the
   * smallest of those.
   * @param {string | undefined} accelerator
   * @param {number | undefined} gpus
   * @returns {string | undefined}
   */
  suggestedServer(accelerator, gpus = 1) {
    const centsForAGpu = (/** @type {Tree} */ server) =>
      Math.round((100 * server.price_per_hour) / server.gpus);
    return this.list("hardware-prices")
      .filter((server) => accelerator && idIn(server.accelerator) === accelerator && server.gpus >= gpus)
      .filter((server) => server.billing === "on_demand" && server.currency === "USD")
      .sort((one, other) => centsForAGpu(one) - centsForAGpu(other) || one.gpus - other.gpus)[0]?.id;
  }

  /** @param {Tree} price */
  isWithdrawn(price) {
    return Boolean(price.withdrawn_on) && price.withdrawn_on < this.day;
  }

  /**
   * The offers of a model that are still sold.
   * @param {string | undefined} model
   */
  hostsOf(model) {
    return this.list("hosted-prices").filter(
      (price) => model && idIn(price.model) === model && !this.isWithdrawn(price),
    );
  }

  /**
   * The ids of a model's cheapest, middle and dearest hosts, by input price, so as to take no side.
   * @param {string | undefined} model
   * @returns {string[]}
   */
  suggestedHosts(model) {
    const hosts = this.hostsOf(model)
      .filter((price) => price.currency === "USD")
      .sort((one, other) => one.input_per_million - other.input_per_million);
    const places = hosts.length ? [0, Math.floor(hosts.length / 2), hosts.length - 1] : [];
    return [...new Set(places.map((at) => hosts[at].id))];
  }
}
