// The report of a saved scenario, at /report#scenario=ID or ID@version. With no id, it lists them all.

import { html, nothing, render } from "/vendor/lit-html.js";
import { bills, commands } from "../answer/bills.js";
import { volumeChart } from "../answer/break-even.js";
import { assumptions, notesAsWarnings, recordVersions, warnings } from "../answer/caveats.js";
import { leadingOptions, optionDetails } from "../answer/options-table.js";
import { payback } from "../answer/payback.js";
import { risk } from "../answer/risk.js";
import { fold, section } from "../answer/section.js";
import { sensitivity } from "../answer/sensitivity.js";
import { teams } from "../answer/teams.js";
import { verdict } from "../answer/verdict.js";
import { asProblem, newestOnly, readScenario } from "../api.js";
import { asSentence } from "../question/wording.js";
import { downloads, heading } from "./actions.js";
import { whatMoved } from "./changes.js";
import { inputs, withRecords } from "./inputs.js";
import { scenarioList, versionList } from "./lists.js";

const report = /** @type {HTMLElement} */ (document.getElementById("report"));
const nextSignal = newestOnly();

async function open() {
  const signal = nextSignal();
  const reference = new URLSearchParams(location.hash.slice(1)).get("scenario");
  report.ariaBusy = "true";
  render(html`<p class="note">Loading…</p>`, report);
  const content = await (reference ? scenarioPage(reference, signal) : scenarioList(signal)).catch(
    (error) => {
      const problem = asProblem(error);
      const isUnknown = problem.status === 404 || problem.isAboutInput;
      return html`<h1>This report cannot be opened</h1>
      <p role="alert">${isUnknown ? `There is no report “${reference}”.` : asSentence(problem.message)}</p>
      <div class="actions"><button @click=${open}>Try again</button><a href="/report">All reports</a></div>`;
    },
  );
  if (signal.aborted) return;
  render(content, report);
  document.title = `${report.querySelector("h1")?.textContent} · Breakeven`;
  report.ariaBusy = "false";
}

/**
 * @param {string} reference
 * @param {AbortSignal} signal
 */
async function scenarioPage(reference, signal) {
  const found = await readIfThere(reference, signal);
  if (!found || new URLSearchParams(location.hash.slice(1)).has("versions"))
    return versionList(reference.split("@")[0], signal);
  const { scenario, lastVersion } = found;
  const [before, question] = await Promise.all([
    Number(scenario.version) > 1
      ? readIfThere(`${scenario.id}@${Number(scenario.version) - 1}`, signal)
      : null,
    withRecords(scenario, signal),
  ]);
  const { request, result } = scenario;
  const notices = [
    ...result.warnings,
    ...notesAsWarnings([...request.self_hosted.map(({ profile }) => profile), ...request.workloads]),
  ];
  const hasCosts = result.verdict.option != null;
  return [
    heading(scenario, lastVersion, open),
    section("summary", "Verdict", verdict(result)),
    before ? whatMoved(before.scenario, scenario) : nothing,
    section("options", "Options", leadingOptions(result)),
    teams(result),
    warnings(notices),
    assumptions(result.assumptions, result),
    hasCosts ? [payback(result), section("break-even", "Break-even", volumeChart(result))] : nothing,
    hasCosts ? [risk(result), sensitivity(result)] : nothing,
    section(
      "appendix",
      "Appendix",
      optionDetails(result),
      hasCosts ? html`<div id="lines">${fold("The sums, line by line", bills(result))}</div>` : nothing,
      html`<div id="inputs">${fold("What was asked", inputs(question, result))}</div>`,
      html`<div class="screen-only">
        ${commands(result)}
        ${fold("The records that this rests on", recordVersions(result))}
        ${downloads(scenario)}
      </div>`,
    ),
  ];
}

/**
 * Null for a scenario that was retired, and for a version that only marks a retirement.
 * @param {string} reference
 * @param {AbortSignal} signal
 */
function readIfThere(reference, signal) {
  return readScenario(reference, { signal }).catch((error) => {
    if (asProblem(error).status !== 404) throw error;
    return null;
  });
}

addEventListener("hashchange", open);
open();
