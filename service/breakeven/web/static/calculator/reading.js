// Reading benchmark files and usage exports by a dry run of the import, which stores nothing.

import { asProblem, call } from "../api.js";
import { aboutFiles, asSentence } from "../question/wording.js";
import { givenIn } from "./draft.js";

/**
 * @typedef {"profiles" | "workloads"} Kind
 * @typedef {{items: Tree[], remarks: string[]}} Reading Each item's `$label` tells it from the others.
 * @typedef {{words: string, isOtherKind: boolean}} Failure
 */

/** Under an id that is stored, a dry run would complete the files from that record. */
const UNUSED_ID = "the-dropped-files";

/** Each model has its own price, so an export is split by model, and by team, as far as it names them. */
export const USUAL_GROUPING = "model,team";

const KINDS = {
  profiles: { other: /** @type {const} */ ("workloads"), noun: "a benchmark" },
  workloads: { other: /** @type {const} */ ("profiles"), noun: "usage" },
};

/**
 * Reads what it can. The service may refuse all of the files, or skip some of them whole.
 * @param {Kind} kind
 * @param {File[]} files
 * @param {File[]} added Those that have not been read before.
 * @param {Tree | undefined} options
 * @param {AbortSignal} signal
 * @returns {Promise<{reading: Reading | null, refused: File[], failure: Failure | null}>}
 */
export async function attempt(kind, files, added, options, signal) {
  const inOurWords = (/** @type {string} */ message) => aboutFiles(message, files);
  const failure = async (
    /** @type {File[]} */ refused,
    /** @type {string[]} */ messages,
    /** @type {string} */ outcome,
  ) => {
    const { other, noun } = KINDS[kind];
    const isOtherKind =
      refused.length > 0 && (await dryRun(other, refused, {}, signal).then(Boolean, () => false));
    const names = refused.map(({ name }) => `“${name}”`).join(", ");
    const mixUp = `${names} ${refused.length > 1 ? "hold" : "holds"} ${KINDS[other].noun}, not ${noun}.`;
    const words = isOtherKind ? mixUp : messages.map((message) => asSentence(inOurWords(message))).join(" ");
    return { words: `${words} ${outcome}`, isOtherKind };
  };
  try {
    const { items, warnings, skipped } = await dryRun(kind, files, options, signal);
    const fileAt = (/** @type {string} */ where) => files[Number(where.match(/^file (\d+)$/)?.[1]) - 1];
    const whole = skipped.filter(({ where }) => fileAt(where));
    const refused = whole.map(({ where }) => fileAt(where));
    const isGroupedAsUsual = options?.group_by === USUAL_GROUPING;
    const remarks = [
      ...warnings
        .filter(
          ({ code, field }) => !(isGroupedAsUsual && code === "option_not_used" && field === "group_by"),
        )
        .map(({ detail }) => inOurWords(detail)),
      ...skipped
        .filter((each) => !whole.includes(each))
        .map(({ where, reason }) => `Skipped ${inOurWords(`${where}: ${reason}`)}`),
    ];
    const labelled = items.map((item) => ({
      ...item,
      $label: item.id.replace(UNUSED_ID, "").replace(/^[-_.]/, ""),
    }));
    const reasons = whole.map(({ where, reason }) => `${where}: ${reason}`);
    return {
      reading: { items: labelled, remarks },
      refused,
      failure: refused.length ? await failure(refused, reasons, "The other files are used.") : null,
    };
  } catch (error) {
    const { isAboutInput, mistakes } = asProblem(error);
    const messages = mistakes.map(({ detail }) => detail);
    return {
      reading: null,
      refused: added,
      failure: await failure(isAboutInput ? added : [], messages, "Nothing has changed."),
    };
  }
}

/**
 * Whether the import takes these sweeps to be of one server. It is given them as `breakeven measure` writes runs.
 * @param {Tree[]} profiles
 * @param {AbortSignal} signal
 */
export function areOneSetup(profiles, signal) {
  const line = (/** @type {Tree} */ point) => JSON.stringify({ breakeven_measure: 1, point });
  const files = profiles.map(({ curve }) => new File([curve.points.map(line).join("\n")], "runs.jsonl"));
  return dryRun("profiles", files, {}, signal).then(
    ({ items }) => items.length === 1,
    () => false,
  );
}

/**
 * @param {Kind} kind
 * @param {File[]} files
 * @param {Tree | undefined} options
 * @param {AbortSignal} signal
 * @returns {Promise<{items: Tree[], warnings: Api["Notice"][], skipped: Api["Skipped"][]}>}
 */
function dryRun(kind, files, options, signal) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  const query = new URLSearchParams({ dry_run: "true", id: UNUSED_ID, ...givenIn(options) });
  return call("POST", `/imports/${kind}?${query}`, { body, signal });
}
