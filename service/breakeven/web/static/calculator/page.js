// The calculator. Every edit to the draft asks the service again, and only the newest answer is shown.

import { render } from "/vendor/lit-html.js";
import { asProblem, newestOnly } from "../api.js";
import { referencesIn } from "../question/references.js";
import { asSentence } from "../question/wording.js";
import { askForCosts, askForSizes, subjectsOf } from "./asking.js";
import { Catalog } from "./catalog.js";
import { Consequences } from "./consequences.js";
import { Draft } from "./draft.js";
import { bringIntoView, keepingFocus, unfold } from "./focus.js";
import { Form, idOf, pauseForTyping, showChoices } from "./form.js";
import { hostsGroup } from "./form-hosts.js";
import { searchGroup } from "./form-search.js";
import { setupGroups } from "./form-setups.js";
import { startGroup } from "./form-start.js";
import { currencyGroup, horizonGroup, runningGroup } from "./form-terms.js";
import { trafficGroup } from "./form-traffic.js";
import { draftAt, remember } from "./links.js";
import { controlsBlamedBy, placed } from "./marks.js";
import { completed } from "./requests.js";
import { Result } from "./result.js";
import { changedSinceSaved } from "./saved.js";
import { Uploads } from "./uploads.js";

/** @import { CallOptions, Problem } from "../api.js" */
/** @import { Costs, Sizes } from "./asking.js" */

const SIZES_PATIENCE_MS = 600;

const question = /** @type {HTMLFormElement} */ (document.getElementById("question"));
const draft = new Draft({}, new Catalog());
const form = new Form(draft, edited);
const consequences = new Consequences(draft);
const uploads = new Uploads(form, drawForm);
const result = new Result(form, { retry: () => update(), showSizesOf });
const nextSignal = newestOnly();

/** The day whose prices the catalog holds, where undefined is today. Null until the draft is open. */
let catalogDay = /** @type {string | undefined | null} */ (null);
/** The comparison of the draft as it stands. Undefined while it is being worked out. */
let costs = /** @type {Costs | null | undefined} */ (undefined);
/** Whose batch sizes the user asked to see. */
let inFocus = { title: "", workloadAt: 0 };
/** Whether the last edit was typed, so that no mark may scroll its field away. */
let wasTyped = false;
/** @type {string[]} The paths that the last answer marked. */
let marked = [];

function drawForm() {
  const drawn = form.controls;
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
  // Some fields are shown only while they have a value. One that is cleared stays for as long as it is typed in.
  const { path } = form.typing;
  if (document.activeElement?.id === idOf(path) && !form.controls.some((control) => control.path === path)) {
    form.controls = drawn;
    return;
  }
  keepingFocus(question, () => {
    render(groups, question);
    showChoices(question);
    for (const mark of question.querySelectorAll(".error")) unfold(mark);
  });
}

/** @param {{isTyping: boolean}} edit */
function edited({ isTyping }) {
  wasTyped = isTyping;
  delete draft.data.$saved?.isUntouched;
  consequences.follow();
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
    await readVersions(options);
    catalogDay = undefined;
    drawForm();
  }
  const day = draft.get("as_of");
  if (day !== catalogDay) {
    draft.catalog = await Catalog.load(day, options);
    catalogDay = day;
  }
  await readVersions(options);
  consequences.follow();
  remember(draft.data);
  drawForm();
}

/** @param {CallOptions} options */
function readVersions(options) {
  const request = completed(draft);
  return draft.catalog.readVersions(
    [...referencesIn(request), ...changedSinceSaved(draft, request)],
    options,
  );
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
  // A setup with no server is no part of the comparison, so only its batch sizes can show a mistake in it.
  if (sizes && "mistakes" in sizes && sizes.isAboutInput && !subject.option) throw sizes;
  markReasons(costs, sizes && "recommendation" in sizes ? sizes : null);
  result.showAnswer({ costs, subjects, sizes });
}

/** @param {{title: string, workloadAt: number}} wanted */
async function showSizesOf(wanted) {
  inFocus = wanted;
  if (!costs) return update();
  const options = beginWork();
  await showAnswer(costs, options).catch((error) => options.signal.aborted || showProblem(asProblem(error)));
}

/**
 * A target that cannot be met is no mistake, but its field says why.
 * @param {Costs | null} costs
 * @param {Sizes | null} sizes
 */
function markReasons(costs, sizes) {
  form.marks.clear();
  const reasons = sizes
    ? sizes.recommendation.reasons
    : (costs?.comparison.warnings ?? []).filter(isAboutATarget);
  for (const reason of reasons) {
    const owners = sizes ? [`workloads[${sizes.workloadAt}]`, String(sizes.subject.setup)] : ["workloads"];
    for (const { path } of controlsBlamedBy(form.controls, reason, owners)) {
      form.marks.set(path, { words: asSentence(reason.detail), isCaution: true });
    }
  }
  drawMarks();
}

/** @param {Api["Notice"]} notice */
const isAboutATarget = ({ field }) => Boolean(field?.includes("slo."));

/** @param {Problem} problem */
function showProblem(problem) {
  const { marks, unplaced } = placed(form, problem.mistakes);
  form.marks = marks;
  if (catalogDay !== null) drawMarks();
  result.showProblem(problem, unplaced);
}

function drawMarks() {
  drawForm();
  const news = [...form.marks.keys()].find((path) => !marked.includes(path));
  marked = [...form.marks.keys()];
  if (news && !wasTyped) bringIntoView(document.getElementById(`${idOf(news)}-mark`));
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
