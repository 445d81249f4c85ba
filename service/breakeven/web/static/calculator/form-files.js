// The controls for files: what was read, what went wrong, and what the files leave out.

import { counted } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { Draft, givenIn } from "./draft.js";
import { actions, Form, grid, idOf, remark } from "./form.js";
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
  const [runs, files, setups] = [draft.get(path), profile.get("$files"), profile.get("$setups") ?? []];
  const offers = setups.map((/** @type {Tree} */ each, /** @type {number} */ at) => ({
    value: String(at),
    words: `${each.$label || each.name || `Setup ${at + 1}`}, ${counted(each.curve.points.length, "run")}`,
  }));
  const removeFiles = () => {
    uploads.forget(owner);
    setup.set("profile", { ...givenIn(owner.profile), curve: { type: "measured" }, name: null, notes: null });
  };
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
          <details><summary>${files ? counted(files.length, "file") : "The files"}</summary>
            ${remark(files?.join(", "))}${actions(form.button("Remove these files", removeFiles))}
          </details>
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
  const { isReading, failure, files, refused } = uploads.of(owner);
  if (!files.length && !refused.length) return nothing;
  // The options are no part of the question, so they have a form of their own, whose edits read the files again.
  const options = new Form(
    new Draft({ [kind]: { reading: owner.$reading ?? {} } }, form.draft.catalog),
    () => {
      owner.$reading = options.draft.data[kind].reading;
      uploads.of(owner).typing = options.typing;
      uploads.read(kind, owner);
    },
  );
  uploads.of(owner).wantsOptions ||= failure?.isOtherKind === false;
  options.typing = uploads.of(owner).typing;
  const switchKind = html`<button type="button" @click=${() => uploads.readAsOtherKind(kind, owner)}>
    Read as ${kind === "profiles" ? "my traffic" : "my benchmark"}</button>`;
  const fields = READING_OPTIONS[kind].map((key) =>
    options.part(`${kind}.reading`).field(key, {
      blank: key === "group_by" ? "All as one" : "As in the file",
      // An export of several models takes a figure for each, as in "model-a=1200,model-b=30000".
      ...(kind === "workloads" && key === "input_tokens" ? { kind: "text" } : {}),
    }),
  );
  return html`<div class="wide upload" aria-busy=${isReading}>
    ${isReading ? html`<p class="note" role="status">Reading the files…</p>` : nothing}
    ${kind === "workloads" && files.length ? html`<p class="upload-summary">Traffic from ${files.map(({ name }) => name).join(", ")}.</p>` : nothing}
    ${failure ? html`<p class="error" role="alert">${failure.words}</p>` : nothing}
    ${failure?.isOtherKind ? actions(switchKind) : nothing}
    <details ?open=${uploads.of(owner).wantsOptions}>
      <summary>How to read the ${kind === "profiles" ? "benchmark" : "export"}</summary>${grid(fields)}
    </details>
  </div>`;
}
