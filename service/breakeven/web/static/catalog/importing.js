// Importing files. Nothing is stored until the user has seen what would change.

import { listed } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { note, section } from "../answer/section.js";
import { asProblem, call, newestOnly } from "../api.js";
import { control, enteredIn, onSubmit } from "../browsing/control.js";
import { queryOf } from "../browsing/view.js";
import { readTyped } from "../question/fields.js";
import { aboutFiles, asSentence, besideField } from "../question/wording.js";
import { addressIn, controlAt } from "./collections.js";
import { readLinkChoices } from "./editor.js";
import { changesTable, remarks, rowsOf, tally, toWrite } from "./preview.js";

/** @import { View } from "../browsing/view.js" */
/** @import { Collection } from "./collections.js" */
/** @import { LinkChoices } from "./editor.js" */
/** @import { Reply, Row } from "./preview.js" */

const SHARED_OPTIONS = ["source", "decimal_mark", "date_order"];
const ROWS_AT_A_TIME = 50;
const TYPING_PAUSE_MS = 400;

/**
 * @param {View} view
 * @param {Collection} collection
 */
export async function showImport(view, collection) {
  const page = new ImportPage(view, collection, await readLinkChoices(view.signal));
  addEventListener("dragover", (event) => event.preventDefault(), { signal: view.signal });
  const drop = (/** @type {DragEvent} */ event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    page.choose([...event.dataTransfer.files]);
  };
  addEventListener("drop", drop, { signal: view.signal });
  page.draw();
}

class ImportPage {
  /** @type {File[]} */
  files = [];
  /** @type {Map<string, string>} The options, as they were typed. */
  entered = new Map();
  /** @type {Map<string, string>} What is wrong, by option. */
  marks = new Map();
  /** @type {{reply: Reply, rows: Row[]} | null} It is dropped as soon as a file or an option changes. */
  preview = null;
  /** @type {Reply | null} */
  stored = null;
  message = "";
  isWorking = false;
  nextSignal = newestOnly();

  /**
   * @param {View} view
   * @param {Collection} collection
   * @param {LinkChoices} links
   */
  constructor(view, collection, links) {
    this.view = view;
    this.collection = collection;
    this.links = links;
    this.options = [...collection.importOptions, ...SHARED_OPTIONS];
  }

  draw() {
    const { collection, files } = this;
    const pick = (/** @type {Event} */ event) => {
      const picker = /** @type {HTMLInputElement} */ (event.target);
      this.choose([...(picker.files ?? [])]).then(() => {
        picker.value = ""; // So that choosing the same files again is noticed.
      });
    };
    const enter = (/** @type {Event} */ event) => {
      const [name, entry] = enteredIn(event);
      this.entered.set(name, String(entry));
      this.look(TYPING_PAUSE_MS);
    };
    const option = (/** @type {string} */ name) => {
      const field = controlAt(name);
      const choices = this.links[name] ?? field.choices;
      return control(name, { ...field, choices, blank: "As in the files" }, null, this.marks.get(name));
    };
    this.view.draw(html`<a class="back" href=${addressIn(collection)}>${collection.title}</a>
      <h1>Import ${collection.noun}s</h1>
      <p>Choose or drop ${collection.files}. You will see what would change before anything is stored.</p>
      <div class="actions">
        <label class="button">Choose files<input class="spoken" type="file" multiple @change=${pick}></label>
        <span id="files">${listed(files.map(({ name }) => name))}</span>
      </div>
      <form aria-label="Where the files do not say" autocomplete="off" novalidate @input=${enter} @submit=${onSubmit(() => this.look())}>
        <h2 class="minor">Where the files do not say</h2>
        <div class="fields">${this.options.map(option)}</div>
      </form>
      ${files.length ? section("preview", this.stored ? "What changed" : "What would change", this.result()) : nothing}`);
  }

  result() {
    const { collection, preview, stored, message, isWorking } = this;
    const reply = stored ?? preview?.reply;
    const waiting = preview && !stored ? toWrite(preview.reply).length : 0;
    const outcome = stored ? "Stored" : waiting ? "Not stored yet" : "Nothing would change";
    const store = html`<button class="primary" aria-disabled=${isWorking} @click=${() => this.store()}>Store these changes</button>`;
    const more = html`<button id="more" @click=${() => this.showMore()}>Show more</button>`;
    return html`<div id="outcome" role="status">
        ${message ? html`<p class="error">${message}</p>` : nothing}
        ${reply ? html`<p><strong>${outcome}:</strong> ${tally(collection, reply)}.</p>` : nothing}
        ${isWorking ? note("Working…") : nothing}
      </div>
      ${reply ? remarks(reply, (words) => aboutFiles(words, this.files)) : nothing}
      ${waiting && !this.marks.size ? html`<div class="actions">${store}</div>` : nothing}
      ${preview ? changesTable(collection, preview.reply, preview.rows, Boolean(stored)) : nothing}
      ${preview && preview.rows.length < waiting ? more : nothing}`;
  }

  /**
   * The files are copied, so that what is stored is what was shown, even if they are saved again meanwhile.
   * @param {File[]} files
   */
  choose(files) {
    return this.view.busyWith(async () => {
      if (!files.length) return;
      this.files = await Promise.all(
        files.map(async (file) => new File([await file.arrayBuffer()], file.name)),
      );
      await this.look();
      this.view.focus(this.marks.size ? "[aria-invalid]" : "#outcome");
    });
  }

  /** Shows what the files would change under the options. */
  async look(pauseMs = 0) {
    this.preview = this.stored = null;
    if (!this.files.length) return;
    await this.attempt(async (signal) => {
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
      if (signal.aborted || !this.readOptions()) return;
      this.preview = await this.dryRun(ROWS_AT_A_TIME, signal);
      const { needed } = this.collection;
      if (toWrite(this.preview.reply).some((record) => record[needed] == null)) {
        this.marks.set(needed, "The files do not say. Fill this in.");
        this.message = `Fill in “${controlAt(needed).label}” above, and these can be stored.`;
      }
    });
  }

  async showMore() {
    const { preview, collection } = this;
    if (!preview || this.isWorking) return;
    await this.attempt(async (signal) => {
      preview.rows = await rowsOf(collection, preview.reply, preview.rows.length + ROWS_AT_A_TIME, signal);
    });
  }

  /** An import takes no If-Match, so the dry run is repeated to see that the catalog has not moved. */
  async store() {
    const seen = this.preview;
    if (!seen || this.isWorking) return;
    await this.attempt(async (signal) => {
      this.preview = await this.dryRun(seen.rows.length, signal);
      if (JSON.stringify(this.preview) === JSON.stringify(seen)) this.stored = await this.send(false, signal);
      else
        this.message = "Nothing was stored, because the catalog has just changed. Check the changes again.";
    });
    this.view.focus("#outcome");
  }

  /**
   * Work that newer work has replaced shows nothing.
   * @param {(signal: AbortSignal) => Promise<void>} work
   */
  attempt(work) {
    const signal = AbortSignal.any([this.view.signal, this.nextSignal()]);
    Object.assign(this, { isWorking: true, message: "" });
    this.draw();
    return this.view.busyWith(async () => {
      const problem = await work(signal).then(() => null, asProblem);
      if (signal.aborted) return;
      const sentences = problem?.mistakes.map((mistake) => {
        const name = mistake.field ?? "";
        const detail = aboutFiles(mistake.detail, this.files);
        if (!this.options.includes(name)) return asSentence(detail);
        this.marks.set(name, besideField({ ...mistake, detail }, this.optionValue(name)));
        return `See “${controlAt(name).label}” above.`;
      });
      if (sentences) this.message = sentences.join(" ");
      this.isWorking = false;
      this.draw();
    });
  }

  /** Whether every option can be read. Those that cannot are marked. */
  readOptions() {
    this.marks.clear();
    for (const [name, text] of this.entered) {
      const read = readTyped(controlAt(name), text);
      if ("mistake" in read) this.marks.set(name, read.mistake);
    }
    if (this.marks.size) this.message = "Correct what is marked above.";
    return !this.marks.size;
  }

  /** @param {string} name */
  optionValue(name) {
    const read = readTyped(controlAt(name), this.entered.get(name) ?? "");
    return "value" in read ? read.value : undefined;
  }

  /**
   * @param {number} rowCount
   * @param {AbortSignal} signal
   */
  async dryRun(rowCount, signal) {
    const reply = await this.send(true, signal);
    return { reply, rows: await rowsOf(this.collection, reply, rowCount, signal) };
  }

  /**
   * @param {boolean} isDryRun
   * @param {AbortSignal} signal
   * @returns {Promise<Reply>}
   */
  send(isDryRun, signal) {
    const body = new FormData();
    for (const file of this.files) body.append("files", file);
    const options = Object.fromEntries(
      this.options.map((name) => [name, String(this.optionValue(name) ?? "")]),
    );
    const query = queryOf({ ...options, dry_run: String(isDryRun) });
    return call("POST", `/imports/${this.collection.name}?${query}`, { body, signal });
  }
}
