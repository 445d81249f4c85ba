// Saving the answer on show as a scenario, and going on to its report.

import { html, nothing, render } from "/vendor/lit-html.js";
import { asProblem, call, onlyIfAt, readScenario } from "../api.js";
import { leaves } from "../question/paths.js";
import { asSentence } from "../question/wording.js";
import { fromScenario, remember } from "./links.js";

/** @import { Problem } from "../api.js" */
/** @import { Costs } from "./asking.js" */
/** @import { Draft } from "./draft.js" */

const MAX_NAME_LENGTH = 300;
const MAX_SLUG_LENGTH = 100;

/** Words with one space, comma or hyphen between them, of which an id loses nothing that tells names apart. */
const PLAIN_NAME = /^[a-z0-9][a-z0-9._]*((,? |-)[a-z0-9._]+)*$/;

/**
 * "Support chat, Q3" gives "support-chat-q3". Where that drops letters or signs, as it does for "客服 2027" and
 * "Own rack -10%", a hash of the name keeps the id apart from others. The same name always gives the same id.
 * @param {string} name
 */
export function idFor(name) {
  const letters = name
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase();
  const slug = letters.replace(/[^a-z0-9._]+/g, "-").replace(/^[^a-z0-9]+|-+$/g, "");
  if (slug.length <= MAX_SLUG_LENGTH && PLAIN_NAME.test(letters)) return slug;
  // FNV-1a, in 32 bits. The browser's own digests need HTTPS.
  const bytes = new TextEncoder().encode(name.normalize("NFKC").toLowerCase());
  const hash = bytes.reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
  return `${slug.slice(0, MAX_SLUG_LENGTH) || "report"}-${hash.toString(36)}`;
}

/**
 * @param {Draft} draft
 * @param {Costs} costs
 */
export function openSaveDialog(draft, costs) {
  new SaveDialog(draft, costs).open();
}

class SaveDialog {
  dialog = document.createElement("dialog");
  isSaving = false;
  message = "";
  /** @type {{id: string, version: number} | null} The scenario that is in the way, which the user may add to. */
  conflict = null;
  /** The ids that were sent without a reply coming back. Each may have been saved. */
  unanswered = new Set();

  /**
   * @param {Draft} draft
   * @param {Costs} costs
   */
  constructor(draft, costs) {
    this.draft = draft;
    this.costs = costs;
    /** @type {{id: string, version: number, name: string} | undefined} */
    this.opened = draft.get("$saved");
    this.name = this.opened?.name ?? draft.get("name") ?? "";
  }

  open() {
    this.dialog.setAttribute("aria-labelledby", "save-title");
    // A request that has left cannot be called back, so the dialog stays until it knows what happened.
    this.dialog.addEventListener("cancel", (event) => this.isSaving && event.preventDefault());
    this.dialog.addEventListener("close", () =>
      this.isSaving ? this.dialog.showModal() : this.dialog.remove(),
    );
    this.draw();
    document.body.appendChild(this.dialog).showModal();
  }

  /** The scenario that the draft was opened from, while the name is still its own. */
  get continued() {
    return this.name.trim() === this.opened?.name ? this.opened : undefined;
  }

  draw() {
    const { conflict, continued, isSaving } = this;
    const onInput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
      Object.assign(this, { name: target.value, conflict: null, message: "" });
      this.draw();
    };
    const onSubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (!conflict) this.save(continued);
    };
    const form = html`<form autocomplete="off" novalidate aria-busy=${isSaving} @submit=${onSubmit}>
      <h2 id="save-title">Save as a report</h2>
      <div class="field">
        <label for="report-name">Name</label>
        <input id="report-name" maxlength=${MAX_NAME_LENGTH} ?readonly=${isSaving} aria-describedby="save-message"
          .value=${this.name} @input=${onInput}>
      </div>
      <p class="note">${continued ? `This becomes the next version of “${continued.name}”. Another name makes a new report.` : "The report holds the answer as it is shown."}
        ${this.costs.comparison.horizon ? nothing : "For payback, first give the months to look ahead."}</p>
      <p id="save-message" class="error" role="alert">${this.message}</p>
      <p class="note" role="status">${isSaving ? "Saving. This cannot be called back, but the report can be retired." : nothing}</p>
      <div class="actions">
        <button class="primary" aria-disabled=${isSaving || Boolean(conflict)}>Save and open the report</button>
        ${conflict ? html`<button type="button" @click=${() => this.save(conflict)}>Save as its next version</button>` : nothing}
        <button type="button" ?disabled=${isSaving} @click=${() => this.dialog.close()}>Cancel</button>
        ${conflict ? html`<a href="/report#scenario=${conflict.id}" target="_blank">See that report</a>` : nothing}
      </div>
    </form>`;
    render(form, this.dialog);
  }

  /** @param {{id: string, version: number}} [after] The version that this one is to follow. */
  async save(after) {
    const name = this.name.trim();
    if (this.isSaving) return;
    Object.assign(this, {
      isSaving: Boolean(name),
      conflict: null,
      message: name ? "" : "Give the report a name.",
    });
    this.draw();
    if (!name) return;
    const id = after?.id ?? idFor(name);
    // A new report says what would change its verdict. One that was opened keeps what it had.
    const request = {
      ...(this.opened ? {} : { sensitivity: {} }),
      ...this.costs.request,
      name: name === id ? undefined : name,
    };
    const json = { request, records: this.costs.comparison.records };
    const headers = after ? onlyIfAt(after.version) : { "If-None-Match": "*" };
    try {
      const saved = await call("PUT", `/scenarios/${id}`, { json, headers }).catch((error) =>
        this.#recover(asProblem(error), id, request, Boolean(after)),
      );
      if (saved) this.#leaveFor(saved);
    } catch (error) {
      this.message = asSentence(asProblem(error).mistakes[0].detail);
    }
    this.isSaving = false;
    this.draw();
  }

  /**
   * Finds out what a refusal or a silence means. Returns the scenario if it was saved after all.
   * @param {Problem} problem
   * @param {string} id
   * @param {Tree} request
   * @param {boolean} wasAVersion
   */
  async #recover(problem, id, request, wasAVersion) {
    const isSilence = !problem.status || [502, 504].includes(problem.status);
    if (isSilence) this.unanswered.add(id);
    else if (problem.status !== 412) throw problem;
    const standing = await readScenario(id).catch((error) => void asProblem(error));
    if (standing && this.unanswered.has(id) && holds(standing.scenario.request, request))
      return standing.scenario;
    if (isSilence) {
      this.message =
        "The service did not answer, so the report may or may not be saved. It is safe to save again.";
      return null;
    }
    // A retired id keeps its first version.
    const { scenario, lastVersion } = standing ?? (await readScenario(`${id}@1`));
    this.conflict = { id, version: lastVersion };
    const title = `“${scenario.request.name ?? id}”`;
    if (!standing)
      this.message = `A retired report is named ${title}. Change the name, or bring it back with this as its next version.`;
    else if (wasAVersion)
      this.message = `A newer version of ${title} exists: version ${lastVersion}. Change the name, or add yours after it.`;
    else
      this.message = `There is already a report named ${title}. Change the name, or add this as its next version.`;
    return null;
  }

  /**
   * Going back to the calculator then finds the draft tied to the version that was saved.
   * @param {Api["Scenario"]} scenario
   */
  #leaveFor(scenario) {
    const { $saved, sensitivity } = fromScenario(scenario, scenario.result.as_of);
    remember({ ...this.draft.data, $saved, sensitivity });
    this.isSaving = false;
    this.dialog.close();
    location.assign(`/report#scenario=${scenario.id}`);
  }
}

/**
 * Whether a stored request, which spells out its defaults, has every value that was sent.
 * @param {Tree} stored
 * @param {Tree} sent
 */
function holds(stored, sent) {
  const values = new Map(leaves(stored));
  return leaves(sent).every(
    ([path, value]) => value === undefined || String(values.get(path)) === String(value),
  );
}
