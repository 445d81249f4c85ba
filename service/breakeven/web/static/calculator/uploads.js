// The files that the user has given. Benchmark files add up, a usage export replaces the last one, and a reading
// that fails changes nothing.

import { newestOnly } from "../api.js";
import { bringIntoView } from "./focus.js";
import { NOT_TYPING, pauseForTyping } from "./form.js";
import { isThePages, replacedByAnExport, setupsIn, takeProfiles, takeWorkloads } from "./read-values.js";
import { attempt, USUAL_GROUPING } from "./reading.js";
import { addSetup, speedTabOf, startFromFiles } from "./starts.js";

/** @import { Form } from "./form.js" */
/** @import { Failure, Kind, Reading } from "./reading.js" */

/** @type {Reading} */
const NO_READING = { items: [], remarks: [] };

/** One set of files: those of a setup's benchmark, or the usage exports. */
export class Upload {
  /** Tells its controls, and the workloads that it gave, from those of any other, even after a reload. */
  id = `files${Math.random().toString(36).slice(2)}`;
  /** @type {File[]} The files behind the draft's values. A reload forgets them, and keeps the values. */
  files = [];
  /** @type {File[]} Files that are being read, or could not be. They are tried again when an option changes. */
  waiting = [];
  /** Whether the waiting files make a new start, and so replace the last one once they are read. */
  isStart = false;
  /** @type {{setups: Tree[], files: string[]} | null} A benchmark's runs whose files are no longer at hand. */
  earlier = null;
  /** @type {{files: File[], workloads: any[]} | null} What the last export replaced. */
  replaced = null;
  /** @type {Failure | null} */
  failure = null;
  isReading = false;
  /** Whether a reading has failed, so that the options for reading are unfolded. */
  wantsOptions = false;
  /** The text under the cursor in the reading options. */
  typing = NOT_TYPING;
  nextSignal = newestOnly();
}

export class Uploads {
  /** @type {WeakMap<Tree, Upload>} By the setup that they belong to, or by the draft for its usage. */
  #byOwner = new WeakMap();
  /** @type {Tree} Stands in for a setup until its files have been read. */
  #newSetup = {};

  /**
   * @param {Form} form
   * @param {() => void} redraw
   */
  constructor(form, redraw) {
    this.form = form;
    this.redraw = redraw;
  }

  /** @param {Tree} owner */
  of(owner) {
    const upload = this.#byOwner.get(owner) ?? new Upload();
    this.#byOwner.set(owner, upload);
    return upload;
  }

  /** The setup that takes files which are given to the page as a whole. It may not be in the draft yet. */
  setupForFiles() {
    const setups = this.form.draft.get("self_hosted") ?? [];
    return setups.find((/** @type {Tree} */ setup) => setup.profile?.$files) ?? setups[0] ?? this.#newSetup;
  }

  /**
   * Reads new files. With none, it reads again under new options.
   * @param {Kind} kind
   * @param {Tree} owner
   * @param {File[]} [added]
   */
  async read(kind, owner, added) {
    const upload = this.of(owner);
    if (kind === "workloads") owner.$reading ??= { group_by: USUAL_GROUPING };
    if (added) {
      // Files that are dropped while others are being read join them.
      upload.waiting = upload.isReading ? [...upload.waiting, ...added] : added;
      upload.isStart = kind === "workloads" || speedTabOf(owner.profile) !== "files";
    }
    const kept = kind === "workloads" && upload.isStart ? [] : upload.files;
    await this.#readAll(kind, owner, [...kept, ...upload.waiting], { isTyping: !added });
  }

  /**
   * Brings back what the last export replaced. Its files are read with the new ones, if they are at hand.
   * @param {Tree} owner
   */
  addToReplaced(owner) {
    const upload = Object.assign(this.of(owner), { waiting: [], isStart: false });
    const { files = [], workloads = [] } = upload.replaced ?? {};
    return this.#readAll("workloads", owner, [...files, ...upload.files], { restored: workloads });
  }

  /**
   * @param {Kind} kind
   * @param {Tree} owner
   * @param {File} [file] With none, the benchmark's runs whose files are no longer at hand.
   */
  remove(kind, owner, file) {
    const upload = this.of(owner);
    if (!file) upload.earlier = { setups: [], files: [] };
    Object.assign(upload, { waiting: [], isStart: false });
    return this.#readAll(
      kind,
      owner,
      upload.files.filter((each) => each !== file),
      {},
    );
  }

  /**
   * Gives up on the files that could not be read.
   * @param {Tree} owner
   */
  dismiss(owner) {
    Object.assign(this.of(owner), { waiting: [], isStart: false, failure: null });
    this.redraw();
  }

  /**
   * The runs of a benchmark that were read before a reload, or that came with a report or a link.
   * @param {Tree} setup
   * @returns {{setups: Tree[], files: string[]}}
   */
  earlierRuns(setup) {
    const profile = speedTabOf(setup.profile) === "files" ? setup.profile : setup.$aside?.["profile:files"];
    const setups = profile?.curve.points ? (profile.$setups ?? [profile]) : [];
    return this.of(setup).earlier ?? { setups, files: (setups.length && profile.$files) || [] };
  }

  /**
   * Makes the draft stand for these files.
   * @param {Kind} kind
   * @param {Tree} owner
   * @param {File[]} wanted
   * @param {{isTyping?: boolean, restored?: unknown[]}} how
   */
  async #readAll(kind, owner, wanted, { isTyping, restored = [] }) {
    const upload = this.of(owner);
    const signal = upload.nextSignal();
    upload.isReading = true;
    this.redraw();
    if (isTyping) await pauseForTyping();
    const sent = await withoutRepeats(wanted);
    const { reading, refused, failure } = sent.length
      ? await attempt(kind, sent, upload.waiting, owner.$reading, signal)
      : { reading: NO_READING, refused: [], failure: null };
    const earlier = this.earlierRuns(owner);
    const setups = reading && kind === "profiles" ? await setupsIn(reading, earlier.setups, signal) : [];
    if (signal.aborted) return;
    Object.assign(upload, { waiting: refused, failure, isReading: false });
    if (reading) {
      const files = sent.filter((file) => !refused.includes(file));
      const names = files.map(({ name }) => name);
      if (kind === "profiles") this.#takeSetups(owner, setups, [...earlier.files, ...names]);
      else this.#takeTraffic(upload, reading, names, restored);
      Object.assign(upload, { files, earlier, isStart: false });
      this.form.onEdit({ isTyping: Boolean(isTyping) });
    } else this.redraw();
    if (!isTyping) bringIntoView(document.querySelector(`#${upload.id} :is(.error, .replaced)`));
  }

  /**
   * @param {Tree} owner
   * @param {Tree[]} setups
   * @param {string[]} names
   */
  #takeSetups(owner, setups, names) {
    const { draft } = this.form;
    const take = () => takeProfiles(draft, this.#placeOf(owner), setups, names);
    if (this.of(owner).isStart) startFromFiles(draft, take);
    else take();
  }

  /**
   * @param {Upload} upload
   * @param {Reading} reading
   * @param {string[]} files
   * @param {unknown[]} restored
   */
  #takeTraffic(upload, reading, files, restored) {
    const { draft } = this.form;
    draft.data.workloads = [...restored, ...draft.data.workloads];
    const isOwn = (/** @type {Tree} */ held) => held.$origin?.id === upload.id;
    const replaced = upload.isStart ? replacedByAnExport(draft) : draft.data.workloads.filter(isOwn);
    const isOtherTraffic = (/** @type {Tree} */ held) =>
      !isThePages(held) && String(held.$origin?.files) !== String(files);
    const workloads = replaced.filter(isOtherTraffic);
    upload.replaced = upload.isStart && workloads.length ? { files: upload.files, workloads } : null;
    takeWorkloads(draft, reading, { id: upload.id, files }, replaced);
  }

  /**
   * @param {Kind} kind
   * @param {Tree} owner
   * @param {HTMLInputElement} picker
   */
  readChosen(kind, owner, picker) {
    const files = [...(picker.files ?? [])];
    picker.value = ""; // So that choosing the same files again is noticed.
    if (files.length) this.read(kind, owner, files);
  }

  /**
   * Files that were dropped on the page, and not on a field, may be of either kind.
   * @param {File[]} files
   */
  async readEither(files) {
    const upload = this.of(this.setupForFiles());
    await this.read("profiles", this.setupForFiles(), files);
    const setup = this.setupForFiles();
    if (upload.failure?.isOtherKind) await this.readAsOtherKind("profiles", setup);
  }

  /**
   * @param {Kind} kind What the refused files were taken for.
   * @param {Tree} owner
   */
  readAsOtherKind(kind, owner) {
    const files = this.of(owner).waiting;
    Object.assign(this.of(owner), { waiting: [], isStart: false, failure: null });
    return kind === "profiles"
      ? this.read("workloads", this.form.draft.data, files)
      : this.read("profiles", this.setupForFiles(), files);
  }

  /**
   * The path of a setup, which is added if the draft does not hold it.
   * @param {Tree} setup
   */
  #placeOf(setup) {
    const { draft } = this.form;
    const at = draft.data.self_hosted?.indexOf(setup) ?? -1;
    if (at >= 0) return `self_hosted[${at}]`;
    const path = addSetup(draft);
    draft.set(`${path}.$reading`, setup.$reading);
    this.#byOwner.set(draft.get(path), this.of(setup));
    this.#newSetup = {};
    return path;
  }
}

/** @param {File[]} files */
async function withoutRepeats(files) {
  const isNamesake = (/** @type {File} */ file) =>
    files.some((other) => other !== file && other.name === file.name);
  const keys = await Promise.all(
    files.map(async (file) => file.name + (isNamesake(file) ? await file.text() : "")),
  );
  return files.filter((_, at) => keys.indexOf(keys[at]) === at);
}
