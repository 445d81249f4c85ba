// The files behind the question, each with a button that removes it. After a reload the browser no longer has them,
// so those that were read together leave together.

import { counted, listed } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { actions } from "./form.js";
import { takeWorkloads } from "./read-values.js";

/** @import { Form } from "./form.js" */
/** @import { Uploads } from "./uploads.js" */

/**
 * @param {string} name
 * @param {() => void} remove
 */
const row = (name, remove) =>
  html`<li><span>${name}</span><button type="button" aria-label="Remove ${name}" @click=${remove}>Remove</button></li>`;

/**
 * @param {Tree} setup
 * @param {Uploads} uploads
 */
export function benchmarkList(setup, uploads) {
  const [{ files }, earlier] = [uploads.of(setup), uploads.earlierRuns(setup)];
  const count = files.length + earlier.files.length;
  return html`<details><summary>${count ? counted(count, "file") : "The files"}</summary>
    <ul class="files">
      ${earlier.setups.length ? row(earlier.files.join(", ") || "The saved runs", () => uploads.remove("profiles", setup)) : nothing}
      ${files.map((file) => row(file.name, () => uploads.remove("profiles", setup, file)))}
    </ul>
  </details>`;
}

/**
 * @param {Form} form
 * @param {Uploads} uploads
 */
export function exportList(form, uploads) {
  const { draft } = form;
  const upload = uploads.of(draft.data);
  /** @type {Tree[]} */
  const read = draft.get("workloads").filter((/** @type {Tree} */ held) => held.$origin);
  if (!read.length) return nothing;
  const rows = [...Map.groupBy(read, (held) => held.$origin.id)].map(([id, workloads]) => {
    if (id === upload.id)
      return upload.files.map((file) => row(file.name, () => uploads.remove("workloads", draft.data, file)));
    const origin = workloads[0].$origin;
    const remove = () => takeWorkloads(draft, { items: [], remarks: [] }, origin, workloads);
    return row(origin.files.join(", "), () => form.edit(remove));
  });
  return html`<p class="upload-summary">The traffic is from</p>
    <ul class="files">${rows}</ul>
    ${upload.replaced ? replacedNotice(upload.replaced.workloads, () => uploads.addToReplaced(draft.data)) : nothing}`;
}

/**
 * @param {any[]} workloads
 * @param {() => void} add
 */
function replacedNotice(workloads, add) {
  const names = new Set(workloads.flatMap((held) => held.$origin?.files ?? "the traffic that was there"));
  return html`<div class="notice replaced" role="status">
    <p>This replaced ${listed([...names])}.</p>
    ${actions(html`<button type="button" @click=${add}>Add to it instead</button>`)}
  </div>`;
}
