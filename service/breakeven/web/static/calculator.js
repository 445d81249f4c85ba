// The calculator: every change to the form asks the service again, and only the newest answer is shown.

import { call, newestOnly } from "./api.js";
import { breakEven, breakEvenVerdict } from "./break-even.js";
import { catalog, loadCatalog } from "./catalog.js";
import { assumptionsSection, profileNotes, recordVersions, warningsSection } from "./caveats.js";
import { curlCommand } from "./curl.js";
import { byId, disclosure, el, fill, note, section } from "./dom.js";
import {
  clearErrors,
  requireFilled,
  restore,
  showBesideField,
  showWhatApplies,
  toFragment,
  valuesOf,
} from "./form.js";
import { optionsTable, verdict } from "./options.js";
import { copyWorkload, follow, listHosts, listPrices, listRecords, subjectOf } from "./pickers.js";
import { advice, engineSettings, keyFigures, latencyParts, tradeOff } from "./recommendation.js";
import { requestsFrom } from "./requests.js";
import { prepareSaving } from "./save.js";
import { describeUpload, requireUpload, watchUploads } from "./upload.js";

const EXAMPLE_PROFILE = "llama-3.3-70b-h200x2-trtllm-fp8";
const TYPING_PAUSE_MS = 300;
const PROFILE_CONTROLS = ["source", "profile", "model", "accelerator", "gpus"];
const PRICE_CONTROLS = ["server", "hardware", "hosts"];

const [form, answer, status] = ["question", "answer", "status"].map(byId);
const linked = new URLSearchParams(location.hash.slice(1));
const nextSignal = newestOnly();
const openSaveDialog = prepareSaving();

/** The profile that the lengths and prices were last matched to. Null until the lists are filled. */
let subject = null;

/** Marks the answer as out of date, and gives up on any that is on its way. */
function markStale(message) {
  answer.ariaBusy = "true";
  answer.inert = true;
  fill(status, message);
  showWhatApplies(form);
  describeUpload(form);
  return nextSignal();
}

function show(summary, ...content) {
  const opened = [...answer.querySelectorAll("[open] > summary")].map((each) => each.textContent);
  fill(answer, content);
  for (const each of answer.querySelectorAll("summary"))
    each.parentElement.open = opened.includes(each.textContent);
  answer.ariaBusy = "false";
  answer.inert = false;
  fill(status, el("span", { class: "spoken" }, summary));
}

async function update(pauseMs = 0) {
  const signal = markStale("Working it out…");
  const options = { signal, onBusy: () => fill(status, "The service is busy. Trying again…") };
  await new Promise((resolve) => setTimeout(resolve, pauseMs));
  if (signal.aborted) return;
  try {
    await prepareLists(options);
    history.replaceState(null, "", toFragment(form));
    requireUpload(form);
    requireFilled(form);
    const values = valuesOf(form);
    const requests = requestsFrom(values, subjectOf(form).model);
    const [recommendation, comparison] = await Promise.all([
      call("POST", "/recommendations", { ...options, json: requests.recommendation }),
      requests.comparison && call("POST", "/comparisons", { ...options, json: requests.comparison }),
    ]);
    if (signal.aborted) return;
    const isDayOpen = !catalog.day && document.activeElement !== form.elements.as_of;
    if (comparison && isDayOpen) pinDay(comparison.as_of, requests);
    clearErrors(form);
    showAnswer(requests, recommendation, comparison);
  } catch (problem) {
    if (!signal.aborted) showProblem(problem);
  }
}

/** Loads the catalog at first, and again for another day. With no prices in the URL, it suggests some. */
async function prepareLists(options) {
  const day = form.elements.as_of.value;
  if (day === catalog.day) return;
  await loadCatalog(day, options);
  listRecords(form);
  if (!subject) {
    if (!linked.has("profile") && catalog.profiles.has(EXAMPLE_PROFILE))
      form.elements.profile.value = EXAMPLE_PROFILE;
    subject = subjectOf(form);
    if (!PRICE_CONTROLS.some((name) => linked.has(name))) follow(form, { lengths: subject.lengths }, subject);
  }
  listPrices(form);
}

/** Writes down which day "today" was, so that the link and the commands keep their answer. */
function pinDay(day, requests) {
  form.elements.as_of.value = catalog.day = requests.recommendation.as_of = requests.comparison.as_of = day;
  history.replaceState(null, "", toFragment(form));
}

function showAnswer(requests, recommendation, comparison) {
  const answers = [recommendation, comparison].filter(Boolean);
  const warnings = [
    ...profileNotes(requests.recommendation.profile),
    ...answers.flatMap((each) => each.warnings),
  ];
  const hint = pricesHint(requests.comparison);
  const summary = section(
    "summary",
    "The answer",
    advice(recommendation),
    keyFigures(recommendation),
    el(
      "div",
      { id: "verdict" },
      comparison && [verdict(comparison), breakEvenVerdict(comparison)],
      hint && note(hint),
    ),
    comparison &&
      el(
        "div",
        { class: "actions" },
        el(
          "button",
          { class: "primary", onclick: () => openSaveDialog(requests.comparison) },
          "Save as a report…",
        ),
        note("The address of this page holds the whole question, so it can be shared too."),
      ),
  );
  show(
    summary.querySelector(".verdict").textContent,
    summary,
    warningsSection(warnings, comparison?.options),
    section(
      "sizes",
      "Batch size",
      tradeOff(recommendation, requests.recommendation.workload.slo),
      latencyParts(recommendation),
      engineSettings(recommendation),
    ),
    comparison && section("costs", "Host it or use an API", optionsTable(comparison), breakEven(comparison)),
    assumptionsSection(answers.flatMap((each) => each.assumptions)),
    section(
      "commands",
      "The same from a shell",
      curlCommand("Recommendation", "/recommendations", requests.recommendation),
      comparison && curlCommand("Comparison", "/comparisons", requests.comparison),
      disclosure("The records that this rests on", recordVersions(answers.at(-1))),
    ),
  );
}

function pricesHint(comparison) {
  if (comparison?.search) return null;
  const wanted = [
    !comparison?.self_hosted.length && "a server",
    !comparison?.hosted.length && "a hosted API",
  ];
  return (
    wanted.some(Boolean) && `To compare costs, choose ${wanted.filter(Boolean).join(" and ")} under Prices.`
  );
}

function showProblem(problem) {
  clearErrors(form);
  const control = showBesideField(form, problem);
  const label = control?.labels[0].textContent;
  const words = control ? `${label}: ${byId(`${control.id}-error`).textContent}` : problem.message;
  const onclick = () => (control ? control.focus() : update());
  show(
    words,
    section(
      "problem",
      "No answer yet",
      el("p", {}, words),
      el("button", { onclick }, control ? "Go to the field" : "Try again"),
    ),
  );
}

function profileChanged() {
  const { source, uploaded } = form.elements;
  if (!subject) return;
  if (source.value === "catalog" || (source.value === "files" && uploaded.value)) {
    const before = subject;
    subject = subjectOf(form);
    follow(form, before, subject);
  }
  listPrices(form);
}

form.addEventListener("input", ({ target }) => {
  if (target.id === "host-search") return subject && listHosts(form);
  if (target.closest("#upload")) return;
  if (target.id === "stored-workload") copyWorkload(form, target.value);
  if (PROFILE_CONTROLS.includes(target.name)) profileChanged();
  update(target.type === "text" || target.type === "date" ? TYPING_PAUSE_MS : 0);
});
form.addEventListener("submit", (event) => event.preventDefault());
byId("skip").addEventListener("click", () => byId("result").focus());
addEventListener("hashchange", () => location.reload());
watchUploads(form, {
  onStart: () => markStale("Reading the files…"),
  onRead: () => {
    profileChanged();
    update();
  },
  onFailure: showProblem,
});
restore(form, linked);
update();
