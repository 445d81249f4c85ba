// How to add a deployment, for a service that has none.

import { html } from "/vendor/lit-html.js";
import { heldKey } from "../key.js";

const EXAMPLE = `{
  "profile": "llama-3.3-70b-h100x4-vllm-fp8", "batch_size": 64,
  "workload": {"requests_per_s": 5, "input_tokens": 1000, "output_tokens": 500,
               "slo": {"ttft_ms": 1000, "tpot_ms": 30}},
  "hardware": {"billing": "on_demand", "gpus": 8, "price_per_hour": 24},
  "instead_of": {"input_per_million": 0.9, "output_per_million": 0.9},
  "selector": "namespace=\\"llm\\""}`;

/** @param {string} id */
export const observeCommand = (id) =>
  html`<pre>breakeven observe http://localhost:9090 --deployment ${id} --url ${location.origin}</pre>`;

export function howToAddTheFirst() {
  const authorization = heldKey() ? `-H "Authorization: Bearer $BREAKEVEN_API_KEY" ` : "";
  return html`<h1>No deployments yet</h1>
    <p>A deployment is a fleet that already runs. This page shows what it costs, how much more traffic it can
      take, and why its invoice differs from its plan.</p>
    <h2 class="minor">1. Describe the fleet</h2>
    <p>Put in your own <a href="/catalog#in=profiles">profile</a>, latency targets and prices. The selector picks
      the fleet's series in Prometheus.</p>
    <pre>curl -X PUT ${authorization}${location.origin}/v1/deployments/assistant --json '${EXAMPLE}'</pre>
    <h2 class="minor">2. Observe it</h2>
    <p>Give the address of your Prometheus. The first run reads the last week and each later one goes on from
      there, so put it in cron.</p>
    ${observeCommand("assistant")}`;
}
