// A self-hosted option in words: what it runs on, how fast it answers, and how far that can be trusted.

import { counted, duration, number, percent, spaced } from "/static/format.js";
import { fieldAt, inWords } from "../question/fields.js";
import { horizonLength } from "./options.js";
import { serversSignedFor } from "./years.js";

/** @param {Api["Option"]} option */
function machinesOf({ gpus, servers, billing }) {
  return `${gpus ? `${counted(gpus, "GPU")} in ` : ""}${counted(servers, "server")}, ${spaced(billing ?? "")}`;
}

/**
 * Such as "buys 4 servers over 36 months", if the horizon takes more than those of the first month.
 * @param {Api["Comparison"]} comparison
 * @param {Api["Option"]} option
 */
export function growthOf(comparison, { name, servers, billing }) {
  const months = comparison.horizon?.options.find(({ option }) => option === name)?.months ?? [];
  const [signed, most] = [serversSignedFor(months), Math.max(...months.map((month) => month.servers ?? 0))];
  const span = `over ${horizonLength(comparison)}`;
  if (signed > Number(servers))
    return `${billing === "owned" ? "buys" : "reserves"} ${counted(signed, "server")} ${span}`;
  return most > Number(servers) ? `grows to ${counted(most, "server")} ${span}` : null;
}

/**
 * @param {Api["Comparison"]} comparison
 * @param {Api["Option"]} option
 */
export const serversOf = (comparison, option) =>
  [machinesOf(option), growthOf(comparison, option)].filter(Boolean).join(" · ");

/** @param {Api["Option"]} option */
export function fleetOf(option) {
  const spares = [
    option.spare_replicas && counted(option.spare_replicas, "spare replica"),
    option.spare_servers && counted(option.spare_servers, "spare server"),
  ].filter(Boolean);
  const size = option.batch_size ? ` at batch size ${option.batch_size}` : "";
  return `${machinesOf(option)}: ${counted(option.replicas, "replica")}${size}${spares.length ? `, with ${spares.join(" and ")}` : ""}`;
}

/**
 * A line for each pool, such as "p95: 80 ms to the first token, 12 ms a token, 2.5 s in all".
 * @param {Api["Option"]} option
 */
export function latenciesOf({ pools }) {
  return pools.flatMap((pool) => {
    const times = [
      pool.ttft_ms && `${duration(pool.ttft_ms)} to the first token`,
      pool.tpot_ms && `${duration(pool.tpot_ms)} a token`,
      pool.latency_ms && `${duration(pool.latency_ms)} in all`,
    ].filter(Boolean);
    const workload = pools.length > 1 ? `${pool.workload}, ` : "";
    const hits = pool.cache_hit_share == null ? "" : `; ${percent(pool.cache_hit_share)} cache hits`;
    return times.length ? `${workload}p${pool.percentile}: ${times.join(", ")}${hits}` : [];
  });
}

/**
 * How requests reach the replicas and how much of the cache they find there, if either matters.
 * @param {Api["Option"]} option
 */
export function cachingOf({ pools, routing }) {
  const shares = pools.flatMap(({ cache_hit_share: share }) => share ?? []);
  const [low, high] = [Math.min(...shares), Math.max(...shares)].map(percent);
  const routed = `${inWords(fieldAt("routing"), routing ?? "random")} routing`;
  if (shares.length) return `${routed}, with ${low === high ? low : `${low} to ${high}`} cache hits`;
  return routing && routing !== "random" ? routed : null;
}

/**
 * The peak that a fleet can take, such as "22 requests a second, or 20.2 with a replica down".
 * @param {{max_requests_per_s: number | null, max_requests_per_s_one_lost: number | null}} fleet
 */
export const headroomOf = ({ max_requests_per_s: whole, max_requests_per_s_one_lost: oneLost }) =>
  `${number(whole)} requests a second, or ${number(oneLost)} with a replica down`;

/**
 * How far a speed can be trusted, such as "interpolated, ±3.4%".
 * @param {{basis: string | null, relative_error: number | null}} speed
 */
export const speedBasis = ({ basis, relative_error: error }) =>
  error ? `${basis}, ±${percent(Number(error.toPrecision(2)))}` : String(basis);
