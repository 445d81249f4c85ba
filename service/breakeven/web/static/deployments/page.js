// The fleets that run, at /deployments#id=ID&first=DAY&last=DAY. Every figure is the service's own.

import { counted, money, number, unitCost } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { assumptions, warnings } from "../answer/caveats.js";
import { figures, note, section } from "../answer/section.js";
import { asProblem, call, listAll, newestOnly, Problem } from "../api.js";
import { control, onSubmit } from "../browsing/control.js";
import { addressOf, dayAfter, followAddress, queryOf, tabs, today } from "../browsing/view.js";
import { asSentence } from "../question/wording.js";
import { daySections } from "./days.js";
import { howToAddTheFirst, observeCommand } from "./first.js";
import { planAgainstInvoice } from "./invoices.js";

/** @import { View } from "../browsing/view.js" */
/** @typedef {{first: string, last: string}} Period Both days are included. */

const USUAL_DAYS = 30;

/** @param {string} last @returns {Period} */
const periodUpTo = (last) => ({ first: dayAfter(1 - USUAL_DAYS, last), last });

/** @param {Api["Deployment"]} deployment */
const titleOf = ({ name, id }) => name ?? String(id);

/** One part that cannot be read does not hide the others. */
const failure = (/** @type {unknown} */ error) =>
  html`<p class="caution" role="alert">${asSentence(asProblem(error).mistakes[0].detail)}</p>`;

/** @param {View} view */
async function show(view) {
  const { address, signal } = view;
  /** @type {Api["Deployment"][]} */
  const deployments = await listAll("/deployments", {}, { signal });
  if (!deployments.length) return view.draw(howToAddTheFirst());
  const deployment = address.id ? deployments.find(({ id }) => id === address.id) : deployments[0];
  if (!deployment) throw new Problem({ detail: `There is no deployment “${address.id}”.` });
  const id = String(deployment.id);
  const opened = { ...periodUpTo(today()), ...address };
  const links = deployments.map((each) => ({
    title: titleOf(each),
    href: addressOf({ id: each.id }),
    isCurrent: each === deployment,
  }));
  const nextSignal = newestOnly();
  /** @type {{observed: unknown, invoiced: unknown, caveats: unknown}} */
  const parts = { observed: nothing, invoiced: note("Loading…"), caveats: nothing };

  /** @param {Period} period */
  async function readPeriod(period) {
    const newest = AbortSignal.any([signal, nextSignal()]);
    Object.assign(parts, { observed: note("Loading…"), caveats: nothing });
    draw();
    const read = await observedParts(id, period, newest).catch((error) => ({ observed: failure(error) }));
    if (newest.aborted) return;
    Object.assign(parts, read);
    draw();
  }

  async function readInvoices(/** @type {Api["Deployment"]} */ its) {
    const rows = its.plan
      ? call("GET", `/reports/variance?deployment=${id}`, { signal })
      : Promise.resolve([]);
    parts.invoiced = await rows.then((found) => planAgainstInvoice(its, found), failure);
    draw();
  }

  const choosePeriod = onSubmit((form) => {
    const period = /** @type {Period} */ (Object.fromEntries(new FormData(form)));
    view.remember({ id, ...period });
    view.busyWith(() => readPeriod(period));
  });
  const draw = () =>
    view.draw(html`<p class="note">Deployment</p>
      <h1>${titleOf(deployment)}</h1>
      ${links.length > 1 ? tabs("Deployments", links) : nothing}
      <form class="period" aria-label="Period" novalidate @submit=${choosePeriod}>
        ${control("first", { label: "First day", kind: "date" }, opened.first)}
        ${control("last", { label: "Last day", kind: "date" }, opened.last)}
        <button>Show</button>
      </form>
      ${parts.observed}
      ${section("invoices", "Plan against invoice", parts.invoiced)}
      ${parts.caveats}`);

  await Promise.all([readPeriod(opened), readInvoices(deployment)]);
}

/**
 * @param {string} id
 * @param {Period} period
 * @param {AbortSignal} signal
 */
async function observedParts(id, { first, last }, signal) {
  if (!(Date.parse(first) <= Date.parse(last))) {
    throw new Problem({ detail: "Give a first day, and a last day that is not before it." });
  }
  const query = queryOf({ from: first, to: dayAfter(1, last) });
  /** @type {[Api["DeploymentStatus"], Api["UsageRow"][]]} */
  const [status, days] = await Promise.all([
    call("GET", `/deployments/${id}/status?${query}`, { signal }),
    call("GET", `/reports/usage?deployment=${id}&${query}`, { signal }),
  ]);
  const rest = status.observed_hours
    ? [mainFigures(status), daySections(days)]
    : await whereToLook(id, signal);
  return {
    observed: [html`<p id="summary" class="summary" role="status">${status.summary}</p>`, rest],
    caveats: [warnings(status.warnings), assumptions(status.assumptions, null)],
  };
}

/** @param {Api["DeploymentStatus"]} status */
function mainFigures(status) {
  const { currency, saving, replicas } = status;
  const rate = (/** @type {number | null} */ value) => `${number(value)} a second`;
  return figures([
    ["Cost", money(status.cost, currency)],
    saving == null ? null : ["On the API", money(status.hosted_cost, currency)],
    ["A million tokens", unitCost(status.cost_per_million_tokens, currency)],
    ["Peak", rate(status.peak_requests_per_s)],
    [`Headroom of ${counted(replicas, "replica")}`, rate(status.max_requests_per_s)],
    status.runs_out_on ? ["Headroom runs out on", status.runs_out_on] : null,
  ]);
}

/**
 * For a period in which nothing was observed.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function whereToLook(id, signal) {
  /** @type {Api["WindowPage"]} */
  const { items } = await call("GET", `/deployments/${id}/observations?limit=1`, { signal });
  const last = items[0]?.start.slice(0, 10);
  return last
    ? html`<p><a href=${addressOf({ id, ...periodUpTo(last) })}>Show the days up to ${last}</a>, when it was last observed.</p>`
    : observeCommand(id);
}

followAddress(show);
