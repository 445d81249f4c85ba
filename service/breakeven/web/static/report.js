// The report of a saved scenario, at /report#scenario=ID or ID@version. With no id, it lists them all.

import { call, newestOnly, send } from "./api.js";
import { breakEven, breakEvenVerdict } from "./break-even.js";
import { assumptionsSection, profileNotes, recordVersions, warningsSection } from "./caveats.js";
import { costLines } from "./cost-lines.js";
import { bullets, byId, el, fill, note, section, table } from "./dom.js";
import { NONE, money } from "./format.js";
import { inputs } from "./inputs.js";
import { heldKey } from "./key.js";
import { optionsTable, verdict } from "./options.js";
import { horizonVerdict, payback } from "./payback.js";
import { sensitivity, sensitivityVerdict } from "./sensitivity.js";

const CSV_REPORTS = { options: "Options", lines: "Cost lines", "break-even": "Break-even", months: "Months" };
const MOST_CHANGES = 40;

const report = byId("report");
const nextSignal = newestOnly();

const linkTo = (reference, text) => el("a", { href: `/report#scenario=${reference}` }, text);

async function open() {
  const signal = nextSignal();
  const reference = new URLSearchParams(location.hash.slice(1)).get("scenario");
  report.ariaBusy = "true";
  fill(report, note("Loading…"));
  document.title = `${reference ?? "Reports"} · Breakeven`;
  let content;
  try {
    content = await (reference ? scenarioReport(reference, signal) : scenarioList(signal));
  } catch (problem) {
    content = [
      el("h1", {}, "This report cannot be opened"),
      el("p", { role: "alert" }, problem.message),
      el(
        "div",
        { class: "actions" },
        el("button", { onclick: open }, "Try again"),
        el("a", { href: "/report" }, "All reports"),
      ),
    ];
  }
  if (signal.aborted) return;
  fill(report, content);
  report.ariaBusy = "false";
}

async function scenarioList(signal) {
  const rows = await call("GET", "/reports/options", { signal });
  const scenarios = [...Map.groupBy(rows, (row) => row.scenario).values()].map(
    (options) =>
      options.find((row) => row.is_cheapest) ?? { ...options[0], option: NONE, monthly_cost: null },
  );
  const columns = [
    { title: "Scenario", cell: (row) => linkTo(row.scenario, row.scenario) },
    { title: "Prices as of", cell: (row) => row.as_of },
    { title: "Cheapest", cell: (row) => row.option },
    { title: "Per month", numeric: true, cell: (row) => money(row.monthly_cost, row.currency) },
  ];
  return [
    el("h1", {}, "Saved reports"),
    scenarios.length
      ? table("Scenarios", columns, scenarios)
      : el("p", {}, "None yet. Save a comparison from ", el("a", { href: "/" }, "the calculator"), "."),
  ];
}

async function scenarioReport(reference, signal) {
  const response = await send("GET", `/scenarios/${encodeURIComponent(reference)}`, { signal });
  const scenario = await response.json();
  const lastVersion = Number(response.headers.get("ETag")?.match(/\d+/)?.[0] ?? scenario.version);
  const { request, result } = scenario;
  const warnings = [
    ...result.warnings,
    ...request.self_hosted.flatMap(({ profile }) => profileNotes(profile)),
  ];
  const hasCosts = result.cheapest != null;
  return [
    heading(scenario, lastVersion),
    section(
      "summary",
      "Verdict",
      verdict(result),
      breakEvenVerdict(result),
      horizonVerdict(result),
      sensitivityVerdict(result),
      warnings.length > 0 && el("p", {}, "Read the warnings below before deciding."),
      optionsTable(result),
    ),
    whatMoved(scenario),
    warningsSection(warnings, result.options),
    hasCosts && [
      section("break-even", "Break-even", breakEven(result)),
      section("payback", "Payback", payback(result)),
      section("sensitivity", "Sensitivity", sensitivity(result)),
      section("lines", "Monthly cost, line by line", costLines(result)),
    ],
    section("inputs", "What was asked", inputs(request, result)),
    assumptionsSection(result.assumptions, { withFields: true }),
    section("versions", "The versions that this rests on", recordVersions(result)),
    csvLinks(scenario),
  ];
}

function heading({ id, version, written_at: writtenAt, written_by: writer, result }, lastVersion) {
  const message = el("p", { class: "error", role: "alert" });
  const reprice = async ({ target }) => {
    target.disabled = true;
    try {
      await send("POST", `/scenarios/${id}/reprice`, { json: {} });
      history.replaceState(null, "", `#scenario=${id}`);
      open();
    } catch (problem) {
      fill(message, problem.message);
      target.disabled = false;
    }
  };
  return el(
    "header",
    {},
    el("p", { class: "eyebrow" }, "Cost comparison"),
    el("h1", {}, id),
    note(
      `Prices as of ${result.as_of}, in ${result.currency}. `,
      `Version ${version}, saved on ${writtenAt.slice(0, 10)}${writer ? ` with the key “${writer}”` : ""}.`,
    ),
    version < lastVersion &&
      el("p", { class: "caution" }, "This version has been superseded. ", linkTo(id, "Open the latest"), "."),
    el(
      "div",
      { class: "actions" },
      el("button", { class: "primary", onclick: () => print() }, "Print"),
      version === lastVersion && el("button", { onclick: reprice }, "Reprice as a new version"),
      version > 1 && linkTo(`${id}@${version - 1}`, "The version before"),
    ),
    message,
  );
}

function whatMoved({ version, changes }) {
  if (version === 1) return null;
  const untold = changes.length - MOST_CHANGES;
  return section(
    "changes",
    "What moved since the version before",
    changes.length
      ? bullets(changes.slice(0, MOST_CHANGES).map(({ detail }) => detail))
      : note("No cost or price moved."),
    untold > 0 && note(`The scenario's “changes” in the API list ${untold} more.`),
  );
}

function csvLinks({ id, version, result }) {
  const message = el("p", { class: "error", role: "alert" });
  const link = ([name, title]) => {
    const path = `/reports/${name}?${new URLSearchParams({ scenario: `${id}@${version}`, format: "csv" })}`;
    const download = `${id}-${name}.csv`;
    const onclick = (event) => {
      if (!heldKey()) return;
      event.preventDefault(); // A link cannot carry the key.
      saveFile(path, download).catch((problem) => fill(message, problem.message));
    };
    return (name !== "months" || result.horizon) && el("a", { href: `/v1${path}`, download, onclick }, title);
  };
  return section(
    "csv",
    "The rows, as CSV",
    el("div", { class: "actions" }, Object.entries(CSV_REPORTS).map(link)),
    message,
  );
}

async function saveFile(path, download) {
  const href = URL.createObjectURL(await (await send("GET", path)).blob());
  el("a", { href, download }).click();
  URL.revokeObjectURL(href);
}

addEventListener("hashchange", open);
open();
