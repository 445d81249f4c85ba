// The controls for files: what was read, what went wrong, and what the files leave out.

import { counted } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { Draft } from "./draft.js";
import { benchmarkList, exportList } from "./files-in-use.js";
import { actions, Form, grid, idOf } from "./form.js";
import { chooseSetup } from "./read-values.js";

/** @import { Part } from "./form.js" */
/** @import { Kind } from "./reading.js" */
/** @import { Uploads } from "./uploads.js" */

const READING_OPTIONS = {
  profiles: ["concurrency", "input_tokens", "output_tokens", "time_unit", "decimal_mark"],
  workloads: [
    "group_by",
    "last_days",
    "input_tokens",
    "output_tokens",
    "date_order",
    "decimal_mark",
    "time_unit",
  ],
};

/**
 * @param {Part} setup
 * @param {Uploads} uploads
 */
export function benchmarkFiles(setup, uploads) {
  const { form, draft } = setup;
  const [owner, profile] = [draft.get(setup.path), setup.at("profile")];
  const path = `${profile.path}.curve.points`;
  form.controls.push({ label: "Benchmark files", kind: "choice", required: true, path, paths: [path] });
  const [runs, setups] = [draft.get(path), profile.get("$setups") ?? []];
  const offers = setups.map((/** @type {Tree} */ each, /** @type {number} */ at) => ({
    value: String(at),
    words: `${each.name || each.$label || `Setup ${at + 1}`}, ${counted(each.curve.points.length, "run")}`,
  }));
  return [
    html`<div class="field wide">
      <label class="drop picker">Choose or drop benchmark files<input id=${idOf(path)} class="spoken" type="file" multiple
        data-setup=${setup.path}
        @change=${(/** @type {{target: HTMLInputElement}} */ { target }) => uploads.readChosen("profiles", owner, target)}></label>
      ${runs ? nothing : html`<small>From vLLM, SGLang, GuideLLM, AIPerf, llama.cpp and others, or a table.</small>`}
      ${form.markAt(path)}
    </div>`,
    uploadState(form, uploads, "profiles", owner),
    runs
      ? html`<div class="wide">
          <p class="upload-summary">Using ${counted(runs.length, "run")} of ${profile.get("name") ?? "an unnamed model"}.</p>
          ${benchmarkList(owner, uploads)}
        </div>`
      : nothing,
    offers.length > 1
      ? profile.field("$at", {
          kind: "choice",
          label: "The files hold several setups",
          wide: true,
          usual: "0",
          offers,
          write: (at) => chooseSetup(draft, setup.path, Number(at)),
        })
      : nothing,
  ];
}

/**
 * @param {Form} form
 * @param {Uploads} uploads
 * @param {Kind} kind
 * @param {Tree} owner
 */
export function uploadState(form, uploads, kind, owner) {
  const upload = uploads.of(owner);
  const { isReading, failure, files, waiting } = upload;
  const inUse = kind === "workloads" ? exportList(form, uploads) : nothing;
  if (!files.length && !waiting.length) return inUse;
  // The options are no part of the question, so they have a form of their own, whose edits read the files again.
  const options = new Form(
    new Draft({ [upload.id]: { reading: owner.$reading ?? {} } }, form.draft.catalog),
    () => {
      owner.$reading = options.draft.data[upload.id].reading;
      upload.typing = options.typing;
      uploads.read(kind, owner);
    },
  );
  upload.wantsOptions ||= failure?.isOtherKind === false;
  options.typing = upload.typing;
  const dismiss = html`<button type="button" @click=${() => uploads.dismiss(owner)}>Leave ${waiting.length > 1 ? "them" : "it"} out</button>`;
  const switchKind = html`<button type="button" @click=${() => uploads.readAsOtherKind(kind, owner)}>
    Read as ${kind === "profiles" ? "my traffic" : "my benchmark"}</button>`;
  const fields = READING_OPTIONS[kind].map((key) =>
    options.part(`${upload.id}.reading`).field(key, {
      blank: key === "group_by" ? "All as one" : "As in the file",
      // An export of several models takes a figure for each, as in "model-a=1200,model-b=30000".
      ...(kind === "workloads" && key === "input_tokens" ? { kind: "text" } : {}),
    }),
  );
  return html`<div class="wide upload" id=${upload.id} aria-busy=${isReading}>
    ${isReading ? html`<p class="note" role="status">Reading the files…</p>` : nothing}
    ${failure ? html`<p class="error" role="alert">${failure.words}</p>` : nothing}
    ${failure && waiting.length ? actions(failure.isOtherKind ? switchKind : nothing, dismiss) : nothing}
    ${inUse}
    <details ?open=${upload.wantsOptions}>
      <summary>How to read the ${kind === "profiles" ? "benchmark" : "export"}</summary>${grid(fields)}
    </details>
  </div>`;
}
