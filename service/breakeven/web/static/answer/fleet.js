// A self-hosted option in words: what it runs on, how fast it answers, and how far that can be trusted.

import { counted, duration, number, percent, spaced } from "/static/format.js";

/** @param {Api["Option"]} option */
export function fleetOf(option) {
  const spares = [
    option.spare_replicas && counted(option.spare_replicas, "spare replica"),
    option.spare_servers && counted(option.spare_servers, "spare server"),
  ].filter(Boolean);
  const size = option.batch_size ? ` at batch size ${option.batch_size}` : "";
  const servers = `${counted(option.servers, "server")}, ${spaced(option.billing ?? "")}`;
  const gpus = option.gpus ? `${counted(option.gpus, "GPU")} in ` : "";
  return `${gpus}${servers}: ${counted(option.replicas, "replica")}${size}${spares.length ? `, with ${spares.join(" and ")}` : ""}`;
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
