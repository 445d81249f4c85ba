// One price or profile: what it says, the form that changes it, and its history.

import { duration, NONE, number } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { bullets, figures, note, section } from "../answer/section.js";
import { table } from "../answer/table.js";
import { asProblem, call, newestOnly, onlyIfAt, send } from "../api.js";
import { enteredIn, onSubmit } from "../browsing/control.js";
import { today } from "../browsing/view.js";
import { asSentence } from "../question/wording.js";
import {
  addressIn,
  controlAt,
  differences,
  fieldsOf,
  labelOf,
  pathOf,
  shown,
  titleOf,
} from "./collections.js";
import { Editor, readLinkChoices } from "./editor.js";
import { historyTable, inForce, readHistory } from "./history.js";

/** @import { Problem } from "../api.js" */
/** @import { View } from "../browsing/view.js" */
/** @import { Collection } from "./collections.js" */
/** @import { History } from "./history.js" */

/**
 * @param {View} view
 * @param {Collection} collection
 * @param {string} id
 */
export async function showRecord(view, collection, id) {
  const [history, links] = await Promise.all([
    readHistory(collection, id, view.signal),
    readLinkChoices(view.signal),
  ]);
  new RecordPage(view, collection, id, history, new Editor(collection, links)).draw();
}

class RecordPage {
  /** @type {unknown} What the last write came to. */
  outcome = nothing;
  isWriting = false;
  nextSignal = newestOnly();

  /**
   * @param {View} view
   * @param {Collection} collection
   * @param {string} id
   * @param {History} history
   * @param {Editor} editor
   */
  constructor(view, collection, id, history, editor) {
    this.view = view;
    this.collection = collection;
    this.id = id;
    this.history = history;
    this.editor = editor;
    /** The version that the form's changes are laid over: the one in force on the day that is chosen. */
    this.base = this.latest;
  }

  /** A record that is not in force today is shown by its last entry. */
  get latest() {
    const { current, standing, entries } = this.history;
    return /** @type {Tree} */ (current ?? standing.at(-1) ?? entries.at(-1));
  }

  get day() {
    return String(this.editor.entered.get("valid_from") ?? today());
  }

  draw() {
    const { collection, history, latest } = this;
    const { noun, isDated } = collection;
    const form = html`${note(
      isDated
        ? `Amounts are in ${this.base.currency}. Earlier days keep their price.`
        : "Saving adds a version. Saved reports keep the one that they used.",
    )}
      <form aria-label="Change this ${noun}" autocomplete="off" novalidate
        @input=${(/** @type {Event} */ event) => this.enter(event)} @submit=${onSubmit((sent) => this.save(sent))}>
        ${this.editor.controls(this.base, this.day)}
        ${laterEntry(history, this.day)}
        <div class="actions"><button class="primary" aria-disabled=${this.isWriting}>Save</button></div>
      </form>
      <div id="outcome" role="status">${this.outcome}</div>`;
    this.view.draw(html`<a class="back" href=${addressIn(collection)}>${collection.title}</a>
      <h1>${titleOf(latest)}</h1>
      ${note(`${this.id} · ${collection.about}`)}
      ${history.current ? nothing : html`<p class="caution">This ${noun} is not in force today. This is its last entry.</p>`}
      ${statedIn(latest)}
      ${latest.curve?.points ? runs(latest) : nothing}
      ${section("change", `Change this ${noun}`, form)}
      ${section(
        "history",
        "History",
        historyTable(collection, history, (entry) => this.withdraw(entry)),
      )}`);
  }

  /** @param {Event} event */
  enter(event) {
    const [path, entry] = enteredIn(event);
    this.editor.entered.set(path, entry);
    if (path !== "valid_from") return;
    const signal = AbortSignal.any([this.view.signal, this.nextSignal()]);
    // A save reads the base again, and reports a failure to read it.
    this.view.busyWith(() => this.readBase(signal).then(() => this.draw(), asProblem));
  }

  /** @param {AbortSignal} signal */
  async readBase(signal) {
    const { collection, id, day, history } = this;
    const before = history.standing.findLast((entry) => entry.valid_from <= day);
    const base = before || !collection.isDated ? await inForce(collection, id, day, signal) : null;
    this.base = base ?? before ?? this.latest;
  }

  /** @param {HTMLFormElement} form */
  save(form) {
    const { collection, editor, view } = this;
    return this.write(async () => {
      await this.readBase(view.signal);
      const { base, day } = this;
      const record = editor.applyTo(base);
      if (collection.isDated) {
        record.valid_from = day;
        if (!day) editor.marks.set("valid_from", "Fill this in.");
        if (!editor.entered.has("valid_to") && record.valid_to <= day) record.valid_to = null;
      }
      const refusal = (/** @type {string[]} */ more) =>
        html`<p class="error">Nothing was saved. ${editor.marks.size ? "Correct what is marked." : ""} ${more.join(" ")}</p>`;
      if (editor.marks.size) return refusal([]);
      if (!editor.entered.size) return html`<p>Nothing was changed.</p>`;
      try {
        const headers = onlyIfAt(this.history.lastVersion);
        const saved = await call("PUT", pathOf(collection, this.id), { json: record, headers });
        const isNew = saved.version > this.history.lastVersion;
        editor.entered.clear();
        form.reset();
        return isNew
          ? [savedMessage(base, saved), laterEntry(this.history, day)]
          : html`<p>Nothing was changed.</p>`;
      } catch (error) {
        const { isAboutInput, mistakes } = asProblem(error);
        if (!isAboutInput) throw error;
        return refusal(editor.mark(mistakes, base, record));
      }
    });
  }

  /** @param {Tree} entry */
  withdraw(entry) {
    const subject = `entry from ${entry.valid_from}`;
    if (!confirm(`Withdraw the ${subject}, as if it had never been made? Saved reports keep their figures.`))
      return;
    this.editor.marks.clear();
    this.write(async () => {
      const path = `${pathOf(this.collection, this.id)}/versions/${entry.version}`;
      await send("DELETE", path, { headers: onlyIfAt(this.history.lastVersion) });
      return html`<p>The ${subject} was withdrawn.</p>`;
    });
  }

  /**
   * Does one write at a time, and then shows the record as it stands.
   * @param {() => Promise<unknown>} attempt Resolves to what the user is told.
   */
  async write(attempt) {
    if (this.isWriting) return;
    const { view, editor } = this;
    this.isWriting = true;
    this.nextSignal(); // A base that is still being read must not arrive after the write.
    this.outcome = note("Working…");
    this.draw();
    await view.busyWith(async () => {
      const before = this.history;
      /** @type {Problem | undefined} */
      let problem;
      this.outcome = await attempt().catch((error) => {
        problem = asProblem(error);
        return html`<p class="error">${asSentence(problem.message)}</p>`;
      });
      const isStale = problem?.status === 412;
      // After any other refusal the version stays as it was, so that an unseen change is still noticed.
      if (isStale || (!problem && !editor.marks.size)) await this.readAgain();
      if (isStale) this.outcome = conflict(this.collection, before, this.history);
      this.isWriting = false;
      this.draw();
      view.focus(editor.marks.size ? "[aria-invalid]" : "#outcome");
    });
  }

  async readAgain() {
    try {
      this.history = await readHistory(this.collection, this.id, this.view.signal);
      await this.readBase(this.view.signal);
    } catch (error) {
      this.outcome = [
        this.outcome,
        html`<p class="error">${asSentence(asProblem(error).message)} Reload the page.</p>`,
      ];
    }
  }
}

/**
 * A change lasts only until the next entry starts.
 * @param {History} history
 * @param {string} day
 */
function laterEntry({ standing }, day) {
  const later = standing.find((entry) => day && entry.valid_from > day);
  if (!later) return nothing;
  return html`<p class="caution">The entry from ${later.valid_from} still takes over on that day. To change it too,
    save again from that day.</p>`;
}

/**
 * @param {Tree} base
 * @param {Tree} saved
 */
const savedMessage = (base, saved) =>
  html`<p><strong>Saved${saved.valid_from ? `, in force from ${saved.valid_from}` : ""}.</strong>
    A <a href="/report">saved report</a> keeps its figures until you reprice it.</p>
    ${bullets(differences(base, saved))}`;

/**
 * @param {Collection} collection
 * @param {History} before
 * @param {History} now
 */
function conflict({ noun }, before, now) {
  const theirs = now.entries.flatMap((entry, at) =>
    entry.version > before.lastVersion && at ? differences(now.entries[at - 1], entry) : [],
  );
  return html`<div class="caution">
    <p><strong>Nothing was saved, because someone else has just changed this ${noun}.</strong>
      The page now shows their change, and the form keeps what you typed. Check both, and try again.</p>
    ${bullets(theirs)}
  </div>`;
}

/**
 * The fields that have a value.
 * @param {Tree} record
 */
function statedIn(record) {
  const { name: _name, notes, source, ...rest } = record;
  const stated = [...fieldsOf(rest)].filter(
    ([path, value]) => ![null, false, controlAt(path).usual].includes(value),
  );
  return [
    figures(stated.map(([path, value]) => [labelOf(path), shown(record, path, value)])),
    source ? note(`Source: ${source}`) : nothing,
    notes ? note(notes) : nothing,
    (record.fit?.warnings ?? []).map(
      (/** @type {Api["Notice"]} */ { detail }) => html`<p class="caution">${detail}</p>`,
    ),
  ];
}

/** @param {Tree} profile */
function runs({ curve }) {
  /** @type {Api["Point"][]} */
  const points = curve.points;
  const load = (/** @type {Api["Point"]} */ { concurrency, requests_per_s: rate }) =>
    concurrency != null ? `${number(concurrency)} at once` : rate != null ? `${number(rate)} a second` : NONE;
  return html`<details><summary>The benchmark's runs</summary>${table("Runs", points, [
    { title: "Requests", cell: load },
    { title: "Input tokens", numeric: true, cell: (point) => number(point.input_tokens) },
    { title: "Output tokens", numeric: true, cell: (point) => number(point.output_tokens) },
    { title: "First token", numeric: true, cell: (point) => duration(point.ttft_ms) },
    { title: "Per token", numeric: true, cell: (point) => duration(point.tpot_ms) },
    { title: "Latency", numeric: true, cell: (point) => duration(point.latency_ms) },
    { title: "Tokens a second", numeric: true, cell: (point) => number(point.output_tokens_per_s) },
  ])}</details>`;
}
