// The calculator's answer, and the bar that keeps its verdict in view.

import { html, nothing, render } from "/vendor/lit-html.js";
import { bills, commands } from "../answer/bills.js";
import { volumeChart } from "../answer/break-even.js";
import { assumptions, notesAsWarnings, recordVersions, warnings } from "../answer/caveats.js";
import { optionsTable } from "../answer/options-table.js";
import { payback } from "../answer/payback.js";
import { risk } from "../answer/risk.js";
import { fold, section } from "../answer/section.js";
import { sensitivity } from "../answer/sensitivity.js";
import { teams } from "../answer/teams.js";
import { shortVerdict, verdict } from "../answer/verdict.js";
import { fieldAt } from "../question/fields.js";
import { asSentence } from "../question/wording.js";
import { curlCommand } from "./curl.js";
import { idOf, showChoices } from "./form.js";
import { rateKeyOf } from "./guesses.js";
import { forget } from "./links.js";
import { openSaveDialog } from "./saving.js";
import { isOnePartOfAFleet, shortAdvice, sizesSection, sizingAdvice } from "./sizes.js";

/** @import { Mistake, Problem } from "../api.js" */
/** @import { Costs, Sizes, Subject } from "./asking.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Form } from "./form.js" */

/**
 * @typedef {object} Answer
 * @property {Costs | null} costs
 * @property {Subject[]} subjects
 * @property {Sizes | Problem | "pending" | null} sizes
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

export class Result {
  /**
   * @param {Form} form
   * @param {{retry: () => void, showSizesOf: (wanted: {title: string, workloadAt: number}) => void}} handlers
   */
  constructor(form, handlers) {
    this.form = form;
    this.handlers = handlers;
    this.answer = byId("answer");
    /** The bar stands in for this line whenever any of it is out of view. */
    this.headline = new IntersectionObserver(
      (seen) => byId("bar").classList.toggle("unneeded", seen[seen.length - 1].intersectionRatio > 0.98),
      {
        threshold: [0.98, 1],
      },
    );
    byId("skip").addEventListener("click", () => {
      this.answer.focus({ preventScroll: true });
      this.answer.scrollIntoView({ block: "start" });
    });
  }

  /** @param {string} words */
  showWaiting(words) {
    this.answer.ariaBusy = "true";
    this.answer.classList.add("stale");
    byId("bar").classList.add("stale");
    byId("status").textContent = words;
  }

  /** @param {Answer} answer */
  showAnswer({ costs, subjects, sizes: outcome }) {
    const { draft } = this.form;
    const sizes = typeof outcome === "object" && outcome && "recommendation" in outcome ? outcome : null;
    const comparison = costs?.comparison;
    const hint = nextStep(draft, costs, subjects);
    const answers = [comparison, sizes?.recommendation].filter((each) => each != null);
    const summary = section(
      "summary",
      draft.get("$example") ? "The answer for the example" : "The answer",
      html`<div id="headline">${comparison ? verdict(comparison) : sizes ? nothing : html`<p class="verdict">${hint}</p>`}</div>`,
      sizes && !isOnePartOfAFleet(draft, comparison)
        ? sizingAdvice(sizes, draft, Boolean(comparison))
        : nothing,
      hint && answers.length ? html`<p class="note">${hint}</p>` : nothing,
      guessedTraffic(draft) && answers.length
        ? html`<p class="caution">The traffic is the page's guess. Type your own under Traffic.</p>`
        : nothing,
      costs
        ? html`<div class="actions">
            <button class="primary" @click=${() => this.answer.classList.contains("stale") || openSaveDialog(draft, costs)}>Save as a report…</button>
            <p class="note">Prices as of ${costs.comparison.as_of}. The address of this page holds the whole question.</p>
          </div>`
        : nothing,
    );
    const inputs = [
      ...draft.items("self_hosted").map((setup) => `${setup}.profile`),
      ...draft.items("workloads"),
    ];
    // A comparison already has its fleets' warnings, each after the titles of the options that it is about.
    const compared = comparison?.warnings ?? [];
    const notices = [
      ...notesAsWarnings(inputs.map((path) => draft.get(path)).filter((input) => !input?.$from)),
      ...compared,
      ...(sizes?.recommendation.warnings ?? []).filter(
        ({ detail }) => !compared.some((notice) => notice.detail.endsWith(detail)),
      ),
    ];
    const details = [
      comparison ? section("options", "Host it or use an API", optionsTable(comparison)) : nothing,
      comparison ? teams(comparison) : nothing,
      warnings(notices),
      outcome ? sizesSection(outcome, subjects, draft, comparison, this.handlers.showSizesOf) : nothing,
      comparison ? costSections(comparison) : nothing,
      assumptions(
        answers.flatMap((each) => each.assumptions),
        comparison,
      ),
      section(
        "commands",
        "To ask this again",
        fold(
          "The same from a shell",
          sizes ? curlCommand("Recommendation", "/recommendations", sizes.sent) : nothing,
          costs ? curlCommand("Comparison", costs.path, costs.sent) : nothing,
        ),
        fold("The records that this rests on", answers.length ? recordVersions(answers[0]) : nothing),
      ),
    ];
    const short = comparison ? shortVerdict(comparison) : sizes ? shortAdvice(sizes) : [hint];
    this.#show([summary, answers.length ? details : nothing], short, outcome === "pending");
  }

  /**
   * @param {Problem} problem
   * @param {Mistake[]} unplaced The mistakes that belong to no control.
   */
  showProblem(problem, unplaced) {
    const marked = this.form.controls.filter(({ path }) => this.form.marks.has(path));
    const lines = marked.map(({ path, label }) => `${label}: ${this.form.marks.get(path)?.words}`);
    const others = unplaced.map(({ field, detail }) =>
      asSentence(`${field ? `${fieldAt(field).label}: ` : ""}${detail}`),
    );
    const link = (/** @type {{path: string}} */ { path }, /** @type {number} */ at) =>
      html`<li><button class="link" @click=${() => document.getElementById(idOf(path))?.focus()}>${lines[at]}</button></li>`;
    const startAfresh = () => {
      forget();
      location.assign("/");
    };
    const content = section(
      "problem",
      "No answer yet",
      html`<div id="headline"><ul>${marked.map(link)}${others.map((words) => html`<li>${words}</li>`)}</ul></div>`,
      problem.isAboutInput
        ? nothing
        : html`<div class="actions">
            <button @click=${this.handlers.retry}>Try again</button>
            ${this.form.controls.length ? nothing : html`<button @click=${startAfresh}>Open the example</button>`}
          </div>`,
    );
    this.#show([content], ["No answer yet.", [...lines, ...others][0]], false);
  }

  /**
   * @param {unknown} content
   * @param {(string | undefined)[]} short The verdict in a line, and what else the bar should say.
   * @param {boolean} isPartial Whether more of the answer is on its way.
   */
  #show(content, [line, more], isPartial) {
    const summaries = () => [...this.answer.querySelectorAll("summary")];
    const opened = summaries()
      .filter((each) => each.closest("details")?.open)
      .map((each) => each.textContent);
    // A shorter answer would scroll the page, and with it the field that is being typed in.
    const heightInView = innerHeight - this.answer.getBoundingClientRect().top;
    this.answer.style.minHeight =
      scrollY && byId("question").matches(":focus-within") ? `${heightInView}px` : "";
    render(content, this.answer);
    showChoices(this.answer);
    for (const each of summaries())
      each.closest("details")?.toggleAttribute("open", opened.includes(each.textContent));
    render(html`<strong>${line}</strong> <small>${more}</small>`, byId("bar-words"));
    this.answer.ariaBusy = String(isPartial);
    this.answer.classList.remove("stale");
    byId("bar").classList.remove("stale");
    byId("status").textContent = "";
    byId("announcement").textContent = `${line} ${more ?? ""}`;
    this.headline.disconnect();
    this.headline.observe(this.answer.querySelector(".verdict") ?? byId("headline"));
  }
}

/** @param {Api["Comparison"]} comparison */
function costSections(comparison) {
  if (comparison.verdict.option == null) return nothing;
  return [
    section(
      "costs",
      "Costs",
      volumeChart(comparison),
      html`<details id="lines"><summary>The sums, line by line</summary>${bills(comparison)}</details>`,
      commands(comparison),
    ),
    payback(comparison),
    risk(comparison),
    sensitivity(comparison),
  ];
}

/** @param {Draft} draft */
const guessedTraffic = (draft) =>
  !draft.get("$example") &&
  draft
    .items("workloads")
    .some((path) => !draft.get(`${path}.$read`) && draft.isGuess(`${path}.${rateKeyOf(draft, path)}`));

/**
 * What the question still lacks for a full comparison.
 * @param {Draft} draft
 * @param {Costs | null} costs
 * @param {Subject[]} subjects
 */
function nextStep(draft, costs, subjects) {
  if (draft.get("search") && !draft.get("search.model")) return "Choose a model under “Search the catalog”.";
  if (subjects.some(({ option }) => !option))
    return "To price your setup, choose its server, or type what you would pay.";
  if (!costs && draft.items("workloads").some((path) => draft.get(`${path}.$read`))) {
    return "To price this traffic, choose the API that serves it today under “Traffic”, or start from a model.";
  }
  if (!costs) return "Start from a model, benchmark files, a usage export or a formula.";
  if (!subjects.length && !draft.get("search"))
    return "To see what hosting would cost, start from a model, benchmark files or a formula.";
  return costs.comparison.options.some(({ kind }) => kind === "hosted")
    ? ""
    : "To compare it with an API, add one under “Hosted APIs”.";
}
