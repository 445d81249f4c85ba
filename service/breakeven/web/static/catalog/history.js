// All that is stored under one id: how it is read, and its table.

import { NONE } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { small } from "../answer/section.js";
import { table } from "../answer/table.js";
import { asProblem, call, pagesOf } from "../api.js";
import { today } from "../browsing/view.js";
import { differences, pathOf } from "./collections.js";

/** @import { Collection } from "./collections.js" */

/**
 * @typedef {object} History
 * @property {Tree[]} entries Every version that holds a value, in the order in which they take effect.
 * @property {Tree[]} standing Those that were neither withdrawn nor cancelled by a retirement.
 * @property {Api["Ending"][]} endings
 * @property {number} lastVersion
 * @property {Tree | null} current The one in force today.
 */

/**
 * The versions are read first, so that a write which comes in between makes the next save fail.
 * @param {Collection} collection
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<History>}
 */
export async function readHistory(collection, id, signal) {
  const pages = await pagesOf(`${pathOf(collection, id)}/versions`, {}, { signal });
  /** @type {Tree[]} */
  const entries = pages.flatMap(({ items }) => items);
  /** @type {Api["Ending"][]} */
  const endings = pages.flatMap((page) => page.endings);
  entries.sort((one, other) => (one.valid_from ?? "").localeCompare(other.valid_from ?? ""));
  const isEnded = (/** @type {Tree} */ entry) =>
    endings.some(({ action, version, withdrawn_version, written_at }) =>
      action === "withdraw"
        ? withdrawn_version === entry.version
        : version > entry.version && written_at.slice(0, 10) <= entry.valid_from,
    );
  return {
    entries,
    standing: entries.filter((entry) => !isEnded(entry)),
    endings,
    lastVersion: Math.max(...[...entries, ...endings].map(({ version }) => version)),
    current: await inForce(collection, id, today(), signal),
  };
}

/**
 * @param {Collection} collection
 * @param {string} id
 * @param {string} day
 * @param {AbortSignal} signal
 * @returns {Promise<Tree | null>}
 */
export const inForce = (collection, id, day, signal) =>
  call("GET", `${pathOf(collection, id)}?as_of=${day}`, { signal }).catch((error) => {
    if (asProblem(error).status !== 404) throw error;
    return null;
  });

/** @param {Tree} version */
const written = ({ written_at, written_by }) =>
  `${written_at.slice(0, 10)}${written_by ? ` by ${written_by}` : ""}`;

/** @param {string[]} some */
export const lines = (some) => some.map((line) => html`<span class="line">${line}</span>`);

/**
 * @param {Collection} collection
 * @param {History} history
 * @param {(entry: Tree) => void} withdraw
 */
export function historyTable({ isDated, columns }, { entries, standing, endings, current }, withdraw) {
  const isCurrent = (/** @type {Tree} */ entry) => entry.version === current?.version;
  const stateOf = (/** @type {Tree} */ entry) => {
    if (!standing.includes(entry)) return "Withdrawn";
    if (isCurrent(entry)) return "In force today";
    if (isDated && standing[standing.indexOf(entry) + 1]?.valid_from === entry.valid_from) return "Replaced";
    return entry.valid_from > today() ? "Still to come" : null;
  };
  const changes = (/** @type {Tree} */ entry) => {
    const before = entries.slice(0, entries.indexOf(entry)).findLast((each) => standing.includes(each));
    const found = before ? differences(before, entry) : [];
    return [found.length ? lines(found) : NONE, entry.source ? small(`Source: ${entry.source}`) : nothing];
  };
  const withdrawal = (/** @type {Tree} */ entry) =>
    isDated && standing.includes(entry)
      ? html`<button class="link" aria-label="Withdraw version ${entry.version}" @click=${() => withdraw(entry)}>Withdraw</button>`
      : nothing;
  return [
    table(
      "History",
      entries.toReversed(),
      [
        {
          title: isDated ? "In force from" : "Version",
          cell: (entry) => [
            entry.valid_from ?? `Version ${entry.version}`,
            stateOf(entry) ? small(stateOf(entry)) : nothing,
          ],
        },
        ...columns.filter(({ numeric }) => numeric),
        { title: "What changed", cell: changes },
        { title: "Written", cell: (entry) => [lines([written(entry)]), withdrawal(entry)] },
      ],
      isCurrent,
    ),
    endings
      .filter(({ action }) => action === "retire")
      .map((ending) => html`<p class="note">It was retired on ${written(ending)}.</p>`),
  ];
}
