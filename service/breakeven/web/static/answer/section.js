// The frames that the parts of an answer share.

import { html } from "/vendor/lit-html.js";

/**
 * @param {string} id
 * @param {string} title
 * @param {unknown[]} content
 */
export const section = (id, title, ...content) =>
  html`<section id=${id}><h2>${title}</h2>${content}</section>`;

/**
 * Content that stays closed until it is asked for. On paper it is open.
 * @param {string} title
 * @param {unknown[]} content
 */
export const fold = (title, ...content) => html`<details><summary>${title}</summary>${content}</details>`;

/**
 * Labelled values, side by side. A null is left out.
 * @param {([unknown, unknown] | null)[]} pairs
 */
export const figures = (pairs) =>
  html`<dl>${pairs.filter((pair) => pair != null).map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;

/** @param {unknown[]} items */
export const bullets = (items) => html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;

/** @param {unknown} content */
export const note = (content) => html`<p class="note">${content}</p>`;

/** @param {unknown} content */
export const small = (content) => html`<small>${content}</small>`;
