// The calculator. Every edit to the draft asks the service again, and only the newest answer is shown.

import { render } from "/vendor/lit-html.js";
import { asProblem, newestOnly } from "../api.js";
import { referencesIn } from "../question/references.js";
import { asSentence } from "../question/wording.js";
import { askForCosts, askForSizes, subjectsOf } from "./asking.js";
import { Catalog } from "./catalog.js";
import { Draft } from "./draft.js";
import { Form, pauseForTyping, showChoices } from "./form.js";
import { hostsGroup } from "./form-hosts.js";
import { searchGroup, setupGroups } from "./form-setups.js";
import { startGroup } from "./form-start.js";
import { currencyGroup, horizonGroup, runningGroup } from "./form-terms.js";
import { trafficGroup } from "./form-traffic.js";
import { refreshGuesses } from "./guesses.js";
import { draftAt, remember } from "./links.js";
import { controlsBlamedBy, placed } from "./marks.js";
import { changedSinceSaved } from "./requests.js";
import { Result } from "./result.js";
import { Uploads } from "./uploads.js";

/** @import { CallOptions, Problem } from "../api.js" */
/** @import { Costs, Sizes } from "./asking.js" */

const SIZES_PATIENCE_MS = 600;

const question = /** @type {HTMLFormElement} */ (document.getElementById("question"));
const draft = new Draft({}, new Catalog());
const form = new Form(draft, edited);
const uploads = new Uploads(form, drawForm);
const result = new Result(form, { retry: () => update(), showSizesOf });
const nextSignal = newestOnly();

/** The day whose prices the catalog holds, where undefined is today. Null until the draft is open. */
let catalogDay = /** @type {string | undefined | null} */ (null);
/** The comparison of the draft as it stands. Undefined while it is being worked out. */
let costs = /** @type {Costs | null | undefined} */ (undefined);
/** Whose batch sizes the user asked to see. */
let inFocus = { title: "", workloadAt: 0 };

function drawForm() {
  const focusedGroup = document.activeElement?.closest("fieldset");
  form.controls = [];
  const groups = [
    startGroup(form, uploads),
    searchGroup(form),
    setupGroups(form, uploads),
    trafficGroup(form),
    hostsGroup(form, drawForm),
    runningGroup(form),
    horizonGroup(form),
    currencyGroup(form),
  ];
  render(groups, question);
  showChoices(question);
  // A button that removed itself would leave the keyboard at the top of the page.
  if (focusedGroup && document.activeElement === document.body) {
    (focusedGroup.isConnected ? focusedGroup : question.querySelector("fieldset"))?.focus();
  }
}

/** @param {{isTyping: boolean}} edit */
function edited({ isTyping }) {
  refreshGuesses(draft);
  if (isTyping) form.marks.delete(form.typing.path);
  else form.marks.clear();
  remember(draft.data);
  drawForm();
  update(isTyping);
}

/** @returns {CallOptions & {signal: AbortSignal}} */
function beginWork() {
  result.showWaiting("Working it out…");
  return { signal: nextSignal(), onBusy: () => result.showWaiting("The service is busy. Trying again…") };
}

async function update(isTyping = false) {
  const options = beginWork();
  costs = undefined;
  if (isTyping) await pauseForTyping();
  if (options.signal.aborted) return;
  try {
    await readCatalog(options);
    const answered = await askForCosts(form, options);
    if (options.signal.aborted) return;
    costs = answered;
    await showAnswer(answered, options);
  } catch (error) {
    if (!options.signal.aborted) showProblem(asProblem(error));
  }
}

/**
 * Opens the draft at first, and lists the prices again for another day.
 * @param {CallOptions} options
 */
async function readCatalog(options) {
  if (catalogDay === null) {
    draft.catalog = await Catalog.load(undefined, options);
    draft.data = await draftAt(location.hash, draft.catalog, options);
    catalogDay = undefined;
    drawForm();
  }
  const day = draft.get("as_of");
  if (day !== catalogDay) {
    draft.catalog = await Catalog.load(day, options);
    catalogDay = day;
  }
  await draft.catalog.readVersions(
    [...referencesIn(draft.data), ...changedSinceSaved(draft, draft.data)],
    options,
  );
  refreshGuesses(draft);
  remember(draft.data);
  drawForm();
}

/**
 * The verdict does not wait long for the batch sizes.
 * @param {Costs | null} costs
 * @param {CallOptions & {signal: AbortSignal}} options
 */
async function showAnswer(costs, options) {
  const subjects = subjectsOf(draft, costs);
  const subject = subjects.find(({ title }) => title === inFocus.title) ?? subjects[0];
  const workloadAt = inFocus.workloadAt < draft.items("workloads").length ? inFocus.workloadAt : 0;
  const showVerdict = () =>
    costs && !options.signal.aborted && result.showAnswer({ costs, subjects, sizes: "pending" });
  const timer = setTimeout(showVerdict, SIZES_PATIENCE_MS);
  const sizes = subject
    ? await askForSizes(draft, subject, workloadAt, options).catch((error) => {
        if (!costs || options.signal.aborted) throw error;
        return asProblem(error);
      })
    : null;
  clearTimeout(timer);
  if (options.signal.aborted) return;
  markReasons(sizes && "recommendation" in sizes ? sizes : null);
  result.showAnswer({ costs, subjects, sizes });
}

/** @param {{title: string, workloadAt: number}} wanted */
async function showSizesOf(wanted) {
  inFocus = wanted;
  await (costs ? showAnswer(costs, beginWork()).catch(asProblem) : update());
}

/**
 * A target that cannot be met is no mistake, but its field says why.
 * @param {Sizes | null} sizes
 */
function markReasons(sizes) {
  form.marks.clear();
  for (const reason of sizes?.recommendation.reasons ?? []) {
    const owners = [`workloads[${sizes?.workloadAt}]`, String(sizes?.subject.setup)];
    for (const { path } of controlsBlamedBy(form.controls, reason, owners)) {
      form.marks.set(path, { words: asSentence(reason.detail), isCaution: true });
    }
  }
  drawMarks();
}

/** @param {Problem} problem */
function showProblem(problem) {
  const { marks, unplaced } = placed(form, problem.mistakes);
  form.marks = marks;
  if (catalogDay !== null) drawMarks();
  result.showProblem(problem, unplaced);
}

function drawMarks() {
  drawForm();
  for (const details of question.querySelectorAll("details"))
    details.open ||= Boolean(details.querySelector(".error"));
}

// Files may be dropped anywhere on the page, which would otherwise be left for the file.
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type !== "drop" || catalogDay === null) return;
    const files = [...event.dataTransfer.files];
    const picker = /** @type {Element} */ (event.target).closest("fieldset")?.querySelector("[data-setup]");
    if (picker) uploads.read("profiles", draft.get(picker.getAttribute("data-setup") ?? ""), files);
    else uploads.readEither(files);
  });
}
question.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => location.reload());
update();
