// What an import would change: a dry run, held against what is stored.

import { counted, number } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { bullets, note, small } from "../answer/section.js";
import { table } from "../answer/table.js";
import { today } from "../browsing/view.js";
import { addressIn, differences, titleOf } from "./collections.js";
import { inForce, lines } from "./history.js";

/** @import { Collection } from "./collections.js" */

/**
 * @typedef {Omit<Api["HostedPriceImport"], "items"> & {items: Tree[]}} Reply
 * @typedef {{record: Tree, changes: string[]}} Row
 */

/**
 * The entries that a dry run would write, which are those with no version yet. Changes come before additions.
 * @param {Reply} reply
 */
export function toWrite({ items, changes }) {
  const added = new Set(changes.added);
  const written = new Set([...changes.changed, ...added]);
  return items
    .filter(({ id, version }) => version == null && written.has(id))
    .toSorted((one, other) => Number(added.has(one.id)) - Number(added.has(other.id)));
}

/**
 * The first of those entries, each with how it differs from the one in force on its first day.
 * @param {Collection} collection
 * @param {Reply} reply
 * @param {number} count
 * @param {AbortSignal} signal
 * @returns {Promise<Row[]>}
 */
export function rowsOf(collection, reply, count, signal) {
  const rows = toWrite(reply)
    .slice(0, count)
    .map(async (item) => {
      const record = collection.isDated ? { ...item, valid_from: item.valid_from ?? today() } : item;
      if (reply.changes.added.includes(item.id)) return { record, changes: ["New"] };
      const stored = await inForce(collection, item.id, item.valid_from ?? today(), signal);
      const changes = stored ? differences(stored, item) : ["No entry is in force on that day yet."];
      return { record, changes: changes.length ? changes : ["Only its date or its source"] };
    });
  return Promise.all(rows);
}

/**
 * @param {Collection} collection
 * @param {Reply} reply
 */
export function tally({ noun }, { changes: { added, changed, unchanged } }) {
  return `${counted(added.length, `new ${noun}`)}, ${number(changed.length)} changed and ${number(unchanged.length)} unchanged`;
}

/**
 * @param {Reply} reply
 * @param {(words: string) => string} withFileNames
 */
export function remarks({ warnings, skipped }, withFileNames) {
  const rows = skipped.map(({ where, reason }) => withFileNames(`${where}: ${reason}`));
  return [
    warnings.map(({ detail }) => html`<p class="caution">${withFileNames(detail)}</p>`),
    rows.length
      ? html`<details ?open=${rows.length <= 5}><summary>What was left out</summary>${bullets(rows)}</details>`
      : nothing,
  ];
}

/**
 * @param {Collection} collection
 * @param {Reply} reply
 * @param {Row[]} rows
 * @param {boolean} isStored
 */
export function changesTable(collection, reply, rows, isStored) {
  if (!rows.length) return nothing;
  const name = (/** @type {Row} */ { record }) => [
    isStored
      ? html`<a href=${addressIn(collection, { id: record.id })}>${titleOf(record)}</a>`
      : titleOf(record),
    titleOf(record) === record.id ? nothing : small(record.id),
  ];
  const total = toWrite(reply).length;
  return [
    table("Changes", rows, [
      { title: "Name", cell: name },
      ...collection.columns.map((column) => ({
        ...column,
        cell: (/** @type {Row} */ row) => column.cell(row.record),
      })),
      { title: "What changes", cell: ({ changes }) => lines(changes) },
    ]),
    rows.length < total ? note(`These are the first ${number(rows.length)} of ${number(total)}.`) : nothing,
  ];
}
