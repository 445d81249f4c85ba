// The top of the form: the four ways to start, and where the question came from.

import { counted, listed } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { actions, group, idOf } from "./form.js";
import { uploadState } from "./form-files.js";
import { leaveExample, plainWorkload } from "./guesses.js";
import { completed } from "./requests.js";
import { changedSinceSaved, reprice, searchesAfresh } from "./saved.js";
import { keepLastStart, speedTabOf, startFromFormula, startFromModel } from "./starts.js";

/** @import { Form } from "./form.js" */
/** @import { Kind } from "./reading.js" */
/** @import { Uploads } from "./uploads.js" */

/**
 * @param {Form} form
 * @param {Uploads} uploads
 */
export function startGroup(form, uploads) {
  const { draft } = form;
  const start = (/** @type {string} */ words, /** @type {() => string} */ change) => {
    const onClick = () => {
      let next = "";
      form.edit(() => {
        next = change();
      });
      document.getElementById(idOf(next))?.focus();
    };
    return html`<button type="button" @click=${onClick}>${words}</button>`;
  };
  const picker = (/** @type {string} */ words, /** @type {Kind} */ kind, /** @type {Tree} */ owner) =>
    html`<label class="picker">${words}<input class="spoken" type="file" multiple
      @change=${(/** @type {{target: HTMLInputElement}} */ { target }) => uploads.readChosen(kind, owner, target)}></label>`;
  const setup = uploads.setupForFiles();
  return group(
    "Start from",
    html`<div class="starts">
      ${start("A model", () => {
        startFromModel(draft);
        return "search.model";
      })}
      ${picker("Benchmark files", "profiles", setup)}
      ${picker("A usage export", "workloads", draft.data)}
      ${start("A formula", () => `${startFromFormula(draft)}.profile.curve.single_request_tokens_per_s`)}
    </div>`,
    speedTabOf(setup.profile) === "files" ? nothing : uploadState(form, uploads, "profiles", setup),
    uploadState(form, uploads, "workloads", draft.data),
    replacedNotice(form),
    draft.data.$example ? exampleNotice(form) : savedNotice(form),
  );
}

/** @param {Form} form */
function replacedNotice(form) {
  const { search, self_hosted: setups = [], hosted = [] } = form.draft.get("$replaced") ?? {};
  const parts = [
    search && "the search of the catalog",
    setups.length && counted(setups.length, "setup"),
    hosted.length && counted(hosted.length, "API"),
  ].filter(Boolean);
  if (!parts.length) return nothing;
  return html`<div class="notice" role="status">
    <p>This start replaced ${listed(parts)}.</p>
    ${actions(form.button("Keep both", () => keepLastStart(form.draft)))}
  </div>`;
}

/** @param {Form} form */
function exampleNotice(form) {
  return html`<div class="notice" id="example">
    <p>This is an example. Its values, in italics, leave when you start from your own.</p>
    ${actions(form.button("Clear the example", () => leaveExample(form.draft)))}
  </div>`;
}

/** @param {Form} form */
function savedNotice(form) {
  const { draft } = form;
  const saved = draft.get("$saved");
  const startAgain = form.button("Start again", () => {
    if (confirm("Clear every input?")) draft.data = { workloads: [plainWorkload()] };
  });
  if (!saved)
    return html`<div class="notice plain"><p>Any value in italics is the page's, not yours.</p>${actions(startAgain)}</div>`;
  // A report that is dated later than today keeps its date.
  const day = draft.get("as_of") > new Date().toISOString().slice(0, 10) ? draft.get("as_of") : undefined;
  return html`<div class="notice" id="opened">
    <p>Opened from version ${saved.version} of <a href="/report#scenario=${saved.id}@${saved.version}">${saved.name}</a>.
      ${whatItKeeps(form)}</p>
    ${actions(isRepriced(saved) ? nothing : form.button("Reprice", () => reprice(draft, day)), startAgain)}
  </div>`;
}

/** @param {Tree} saved */
const isRepriced = (saved) => !saved.isPinned && !saved.pins.length;

/** @param {Form} form */
function whatItKeeps({ draft }) {
  if (isRepriced(draft.get("$saved"))) return "It is repriced from the catalog as it now stands.";
  const changed = changedSinceSaved(draft, completed(draft)).map(({ reference }) => reference.split("@")[0]);
  return [
    draft.get("$saved.isUntouched") && "This is the answer that was saved.",
    searchesAfresh(draft)
      ? "The search is a new one, so it reads the catalog as it now stands."
      : "It keeps the report's prices until you reprice it.",
    changed.length && `It keeps its own versions of these, which have changed since: ${changed.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
