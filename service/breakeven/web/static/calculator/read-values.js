// Putting what was read from files into the draft, beneath whatever the user typed.

import { idIn } from "../question/references.js";
import { allGuessed, copyOf, givenIn } from "./draft.js";
import { leaveExample, plainWorkload, RATE_KEYS, typedTargets } from "./guesses.js";
import { areOneSetup } from "./reading.js";
import { showSpeedTab } from "./starts.js";

/** @import { Draft } from "./draft.js" */
/** @import { Reading } from "./reading.js" */

const MAX_NOTES_LENGTH = 2000;

/** The service's defaults. Sent back, they would count as given, and drop out of the assumptions. */
const PROFILE_DEFAULTS = { kv_precision: "bf16", gpu_memory_utilization: 0.9 };

/**
 * As a record's notes, the remarks on its files reach its report.
 * @param {Tree} item
 * @param {Reading} reading
 */
function notesOn(item, { remarks }) {
  const notes = [item.notes, ...remarks].filter(Boolean).join("\n").replaceAll("\0", "");
  return notes.length > MAX_NOTES_LENGTH
    ? `${notes.slice(0, MAX_NOTES_LENGTH - 1).toWellFormed()}…`
    : notes || null;
}

/**
 * The setups in a reading. Runs whose files are no longer at hand stay: with the new runs of the same server, or
 * as a setup of their own.
 * @param {Reading} reading
 * @param {Tree[]} earlier
 * @param {AbortSignal} signal
 */
export async function setupsIn(reading, earlier, signal) {
  const later = reading.items.map((item) => {
    const isDefault = (/** @type {string} */ key) => Object(PROFILE_DEFAULTS)[key] === item[key];
    const told = Object.fromEntries(Object.entries(item).filter(([key]) => !isDefault(key)));
    const links = { model: idIn(item.model), accelerator: idIn(item.accelerator) };
    return copyOf({ ...told, ...links, notes: notesOn(item, reading) });
  });
  const all = structuredClone(earlier);
  for (const setup of later) {
    const twin = all.slice(0, earlier.length).find((each) => each.name && each.name === setup.name);
    if (twin && (await areOneSetup([twin, setup], signal))) {
      twin.curve.points = [...new Set([...runsOf(twin), ...runsOf(setup)])].map((run) => JSON.parse(run));
    } else all.push(twin ? { ...setup, name: `${setup.name}, sweep ${all.length + 1}` } : setup);
  }
  return all;
}

/**
 * @param {Tree} profile
 * @returns {string[]}
 */
const runsOf = (profile) =>
  (profile.curve.points ?? []).map((/** @type {Tree} */ run) => JSON.stringify(run));

/**
 * The setup that was in use stays so. With none left, only what the user typed stays.
 * @param {Draft} draft
 * @param {string} setup
 * @param {Tree[]} setups
 * @param {string[]} files Their names.
 */
export function takeProfiles(draft, setup, setups, files) {
  showSpeedTab(draft, setup, "files");
  const before = draft.get(`${setup}.profile`);
  if (!setups.length) {
    draft.set(`${setup}.profile`, {
      ...givenIn(before),
      curve: { type: "measured" },
      name: null,
      notes: null,
    });
    return;
  }
  Object.assign(before, { $setups: setups, $files: files });
  const inUse = new Set(runsOf(before));
  const same =
    setups.find((each) => runsOf(each).some((run) => inUse.has(run))) ??
    setups.find((each) => each.name === before.name);
  chooseSetup(draft, setup, same ? setups.indexOf(same) : 0);
  leaveExample(draft);
}

/**
 * Uses one of the setups in the files. What the user typed about the profile stays.
 * @param {Draft} draft
 * @param {string} setup
 * @param {number} at
 */
export function chooseSetup(draft, setup, at) {
  const before = draft.get(`${setup}.profile`);
  const { $setups, $files } = before;
  const { curve, name, notes, $label } = $setups[at];
  /** @type {Tree} */
  const profile = { ...allGuessed($setups[at]), ...givenIn(before), curve, name, notes, $label };
  const isFromFiles = (/** @type {string} */ key) => !(key in givenIn(before)) && !key.startsWith("$");
  draft.set(`${setup}.profile`, {
    ...profile,
    $guessed: profile.$guessed.filter(isFromFiles),
    $setups,
    $files,
    $at: at,
  });
}

/**
 * The workloads that a new export replaces: those that came from files, the page's own, and a lone one, which
 * stood for all of the traffic.
 * @param {Draft} draft
 * @returns {unknown[]}
 */
export function replacedByAnExport(draft) {
  const paths = draft.items("workloads");
  // A report keeps none of the page's notes, so there only the import's `source` tells.
  const isFromFiles = (/** @type {string} */ path) =>
    draft.get(`${path}.$read`) || draft.get(`${path}.source`)?.startsWith("Imported from");
  return paths
    .filter((path) => paths.length === 1 || isFromFiles(path) || isThePages(draft.get(path)))
    .map((path) => draft.get(path));
}

/**
 * Whether a workload holds nothing of the user's but latency targets.
 * @param {any} held
 */
export const isThePages = (held) =>
  typeof held !== "string" && !held.$read && Object.keys(givenIn(held)).every((key) => key === "slo");

/**
 * Puts an export's workloads in the place of others. What the user typed about a workload of the same name stays,
 * and a new one takes the latency targets of the first that leaves.
 * @param {Draft} draft
 * @param {Reading} reading
 * @param {{id: string, files: string[]}} origin The set of files that was read, with their names.
 * @param {unknown[]} replaced
 */
export function takeWorkloads(draft, reading, origin, replaced) {
  leaveExample(draft);
  const leaving = draft.items("workloads").filter((path) => replaced.includes(draft.get(path)));
  const slo = leaving.length ? typedTargets(draft, leaving[0]) : {};
  const read = reading.items.map((item, at) => {
    // A dry run stores no trace, so the workload is its summary.
    const values = copyOf({ ...item, trace: null, name: item.name || item.$label || origin.files[0] });
    const before = leaving.find(
      (path) => (draft.get(`${path}.$read`) ?? draft.get(`${path}.name`)) === values.name,
    );
    const typed = before ? typedAbout(draft, before, values) : item.kind === "offline" ? {} : { slo };
    if (RATE_KEYS.some((key) => key in typed)) for (const key of RATE_KEYS) delete values[key];
    const $guessed = Object.keys(values).filter((key) => !(key in typed));
    const notes = at === 0 ? notesOn(item, reading) : null;
    return { ...values, ...typed, notes, $read: values.name, $origin: origin, $guessed };
  });
  const all = [
    ...draft.get("workloads").filter((/** @type {Tree} */ held) => !replaced.includes(held)),
    ...read,
  ];
  draft.data.workloads = all.length ? all : [{ ...plainWorkload(), slo }];
}

/**
 * A report does not say which of a workload's figures were typed, so it keeps only what a file does not give.
 * @param {Draft} draft
 * @param {string} workload
 * @param {Tree} values What the file gives.
 */
function typedAbout(draft, workload, values) {
  if (draft.get(`${workload}.$read`)) return givenIn(draft.get(workload));
  const kept = ["slo", "team", "current_price"].filter((key) => !(key in values));
  return copyOf(Object.fromEntries(kept.map((key) => [key, draft.get(`${workload}.${key}`)])));
}
