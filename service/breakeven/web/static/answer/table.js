// Tables. At phone width each row becomes a card, whose cells are labelled from `data-title`.

import { html, nothing } from "/vendor/lit-html.js";

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => unknown, numeric?: boolean, hidden?: boolean}} Column
 */

/**
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns The first one heads its row.
 * @param {(row: Row) => boolean} [isChosen]
 */
export function table(label, rows, [first, ...others], isChosen) {
  const shown = others.filter(({ hidden }) => !hidden);
  const alignment = (/** @type {Column<Row>} */ { numeric }) => (numeric ? "numeric" : nothing);
  const line = (/** @type {Row} */ row) =>
    html`<tr class=${isChosen?.(row) ? "chosen" : nothing}>
      <th scope="row">${first.cell(row)}</th>
      ${shown.map((column) => html`<td class=${alignment(column)} data-title=${column.title}><span>${column.cell(row)}</span></td>`)}
    </tr>`;
  return html`<table aria-label=${label}>
    <thead><tr>${[first, ...shown].map((column) => html`<th scope="col" class=${alignment(column)}>${column.title}</th>`)}</tr></thead>
    <tbody>${rows.map(line)}</tbody>
  </table>`;
}
