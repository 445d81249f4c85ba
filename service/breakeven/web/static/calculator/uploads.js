// The files that the user has given. They add up, and a reading that fails changes nothing.

import { newestOnly } from "../api.js";
import { pauseForTyping } from "./form.js";
import { takeProfiles, takeWorkloads } from "./read-values.js";
import { attempt } from "./reading.js";
import { addSetup } from "./starts.js";

/** @import { Form } from "./form.js" */
/** @import { Failure, Kind } from "./reading.js" */

/** One set of files: those of a setup's benchmark, or the usage exports. */
export class Upload {
  /** @type {File[]} The files behind the draft's values. A reload forgets them, and keeps the values. */
  files = [];
  /** @type {File[]} Files that could not be read. They are tried again when a reading option changes. */
  refused = [];
  /** @type {Failure | null} */
  failure = null;
  isReading = false;
  /** Whether a reading has failed, so that the options for reading are unfolded. */
  wantsOptions = false;
  /** The text under the cursor in the reading options. */
  typing = { path: "", text: "" };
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
   * Reads more files along with those that were read before. With none, it reads again under new options.
   * @param {Kind} kind
   * @param {Tree} owner
   * @param {File[]} [added]
   */
  async read(kind, owner, added) {
    const upload = this.of(owner);
    const signal = upload.nextSignal();
    // Each model has its own price, so an export is split by model unless the user says otherwise.
    if (kind === "workloads") owner.$reading ??= { group_by: "model,team" };
    // Files that are dropped while others are being read join them.
    if (added) upload.refused = upload.isReading ? [...upload.refused, ...added] : added;
    Object.assign(upload, { isReading: true, failure: null });
    this.redraw();
    if (!added) await pauseForTyping();
    const sent = await withoutRepeats([...upload.files, ...upload.refused]);
    const { reading, refused, failure } = await attempt(kind, sent, upload.refused, owner.$reading, signal);
    if (signal.aborted) return;
    const isAfresh = !upload.files.length;
    const files = reading ? sent.filter((file) => !refused.includes(file)) : upload.files;
    Object.assign(upload, { files, refused, failure, isReading: false });
    if (!reading) return this.redraw();
    const { draft } = this.form;
    const names = files.map(({ name }) => name);
    this.form.edit(() =>
      kind === "profiles"
        ? takeProfiles(draft, this.#placeOf(owner), reading, names, isAfresh)
        : takeWorkloads(draft, reading, names, isAfresh),
    );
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
    const setup = this.setupForFiles();
    await this.read("profiles", setup, files);
    if (this.of(setup).failure?.isOtherKind && !setup.profile?.$files)
      await this.readAsOtherKind("profiles", setup);
  }

  /**
   * @param {Kind} kind What the refused files were taken for.
   * @param {Tree} owner
   */
  readAsOtherKind(kind, owner) {
    const files = this.of(owner).refused;
    Object.assign(this.of(owner), { refused: [], failure: null });
    return kind === "profiles"
      ? this.read("workloads", this.form.draft.data, files)
      : this.read("profiles", this.setupForFiles(), files);
  }

  /** @param {Tree} owner */
  forget(owner) {
    this.of(owner).nextSignal();
    this.#byOwner.delete(owner);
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
