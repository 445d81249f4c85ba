// The list of saved reports, and the list of one report's versions.

import { money, NONE } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { periodOf, titleOf } from "../answer/options.js";
import { small } from "../answer/section.js";
import { table } from "../answer/table.js";
import { asProblem, call, listAll } from "../api.js";

/**
 * @param {string} title
 * @param {{reference: string, label: string, result: Api["Comparison"]}[]} entries
 */
function entriesTable(title, entries) {
  return table(`${title}s`, entries, [
    { title, cell: ({ reference, label }) => html`<a href="/report#scenario=${reference}">${label}</a>` },
    { title: "Prices as of", cell: ({ result }) => result.as_of },
    { title: "Cheapest", cell: ({ result }) => titleOf(result, result.verdict.option) ?? NONE },
    {
      title: "Cost",
      numeric: true,
      cell: ({ result }) =>
        result.verdict.cost == null
          ? NONE
          : [money(result.verdict.cost, result.currency), small(periodOf(result))],
    },
  ]);
}

/** @param {AbortSignal} signal */
export async function scenarioList(signal) {
  /** @type {Api["Scenario"][]} */
  const scenarios = await listAll("/scenarios", {}, { signal });
  const entries = scenarios.map((scenario) => ({
    reference: String(scenario.id),
    label: scenario.request.name ?? String(scenario.id),
    result: scenario.result,
  }));
  return html`<h1>Saved reports</h1>
    ${entries.length ? entriesTable("Report", entries) : html`<p>None yet. Save a comparison from <a href="/">the calculator</a>.</p>`}`;
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function versionList(id, signal) {
  const path = `/scenarios/${encodeURIComponent(id)}`;
  /** @type {Api["Scenario"][]} */
  const versions = (await listAll(`${path}/versions`, {}, { signal })).reverse();
  const isRetired = await call("GET", path, { signal }).then(
    () => false,
    (error) => asProblem(error).status === 404,
  );
  const entries = versions.map((scenario) => ({
    reference: `${id}@${scenario.version}`,
    label: `Version ${scenario.version}, saved on ${scenario.written_at?.slice(0, 10)}`,
    result: scenario.result,
  }));
  return html`<h1>${versions[0].request.name ?? id}</h1>
    ${isRetired ? html`<p class="caution">This report was retired. Its versions can still be opened.</p>` : nothing}
    ${entriesTable("Version", entries)}
    <div class="actions"><a href="/report">All reports</a></div>`;
}
