// The report's heading, and what can be done with it: edit, print, download, reprice and retire.

import { html, nothing, render } from "/vendor/lit-html.js";
import { fold } from "../answer/section.js";
import { asProblem, call, onlyIfAt, send } from "../api.js";
import { asSentence } from "../question/wording.js";

const CSV_REPORTS = {
  options: "Options",
  lines: "Cost lines",
  "break-even": "Break-even",
  teams: "Teams",
  months: "Months",
};

/**
 * @param {unknown} content
 * @param {boolean} [inView] Whether it matters enough to scroll to.
 */
function say(content, inView = true) {
  const message = /** @type {HTMLElement} */ (document.getElementById("message"));
  render(content, message);
  if (inView) message.scrollIntoView({ block: "nearest" });
}

/**
 * A handler that does one thing at a time, and says why it failed.
 * @param {string | null} id
 * @param {() => Promise<void>} work
 */
const attempting = (id, work) => async (/** @type {Event} */ event) => {
  const control = /** @type {HTMLElement} */ (event.currentTarget);
  event.preventDefault();
  if (control.ariaDisabled === "true") return;
  control.ariaDisabled = "true";
  say("Working…", false);
  await work().catch((error) => {
    const { status, mistakes } = asProblem(error);
    const latest = html`<a href="/report#scenario=${id}" @click=${() => location.hash === `#scenario=${id}` && location.reload()}>Open the latest</a>`;
    if (status === 412) say(html`A newer version exists, so nothing was changed. ${latest}.`);
    else
      say(
        `${asSentence(mistakes[0].detail)}${status || control instanceof HTMLAnchorElement ? "" : " Reload the page to see what was done."}`,
      );
  });
  control.ariaDisabled = "false";
};

/**
 * @param {Api["Scenario"]} scenario
 * @param {number} lastVersion
 * @param {() => void} reopen
 */
export function heading(scenario, lastVersion, reopen) {
  const { id, version, written_at: writtenAt, written_by: writer, request, result } = scenario;
  const [name, isLatest] = [request.name ?? id, version === lastVersion];
  const headers = onlyIfAt(lastVersion);
  const showLatest = () => {
    history.replaceState(null, "", `#scenario=${id}`);
    reopen();
  };
  const reprice = attempting(id, async () => {
    const repriced = await call("POST", `/scenarios/${id}/reprice`, { json: {}, headers });
    if (repriced.version === version) say("Nothing has moved, so no version was added.");
    else showLatest();
  });
  const retire = attempting(id, async () => {
    if (
      !confirm(`Retire “${name}”? It leaves the list and the dashboards. Its versions can still be opened.`)
    )
      return say(nothing);
    await send("DELETE", `/scenarios/${id}`, { headers });
    showLatest();
  });
  return html`<header>
    <p class="eyebrow">Cost comparison</p>
    <h1>${name}</h1>
    <p class="note">Prices as of ${result.as_of}, in ${result.currency}.
      Version ${version}, saved on ${writtenAt?.slice(0, 10)}${writer ? ` with the key “${writer}”` : ""}.</p>
    ${isLatest ? nothing : html`<p class="caution">This version has been superseded. <a href="/report#scenario=${id}">Open the latest</a>.</p>`}
    <div class="actions">
      <a class="button primary" href="/#scenario=${id}@${version}">Open in the calculator</a>
      <button @click=${() => print()}>Print</button>
      ${fileLink(scenario, "workbook", "Excel workbook", "button")}
      ${isLatest ? html`<button @click=${reprice}>Reprice</button><button @click=${retire}>Retire</button>` : nothing}
      ${lastVersion > 1 ? html`<a href="/report#scenario=${id}&versions">All versions</a>` : nothing}
    </div>
    <p id="message" role="status"></p>
  </header>`;
}

/** @param {Api["Scenario"]} scenario */
export function downloads(scenario) {
  const reports = Object.entries(CSV_REPORTS).filter(
    ([name]) => name !== "months" || scenario.result.horizon,
  );
  return fold(
    "The rows, as CSV",
    html`<div class="actions">${reports.map(([name, words]) => fileLink(scenario, name, words))}</div>`,
  );
}

/**
 * @param {Api["Scenario"]} scenario
 * @param {string} report
 * @param {string} words
 * @param {string} [look]
 */
function fileLink({ id, version }, report, words, look) {
  const isWorkbook = report === "workbook";
  const path = `/reports/${report}?${new URLSearchParams({ scenario: `${id}@${version}`, ...(isWorkbook ? {} : { format: "csv" }) })}`;
  const download = isWorkbook ? `${id}.xlsx` : `${id}-${report}.csv`;
  // A plain link could neither carry a key nor say why it failed.
  const fetchFile = attempting(id, async () => {
    const href = URL.createObjectURL((await send("GET", path)).content);
    Object.assign(document.createElement("a"), { href, download }).click();
    URL.revokeObjectURL(href);
    say(nothing, false);
  });
  return html`<a class=${look ?? nothing} href="/v1${path}" download=${download} @click=${fetchFile}>${words}</a>`;
}
