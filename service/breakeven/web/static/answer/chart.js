// A line chart, with a legend in text and a description for those who cannot see it.

import { COLORS, chartConfig } from "/static/charts.js";
import { html, nothing } from "/vendor/lit-html.js";
import { note } from "./section.js";

/** @typedef {{label: string, color: string, dashed?: boolean, faint?: boolean}} Series */

/** @param {{title: string, description: string, caption?: unknown, series: Series[]} & Tree} chart The rest is for `chartConfig`. */
export const lineChart = (chart) =>
  html`<figure>
    <h3>${chart.title}</h3>
    <line-chart .config=${chartConfig(chart)}><canvas role="img" aria-label="${chart.title}. ${chart.description}"></canvas></line-chart>
    <figcaption>${legend(chart.series)}${chart.caption ? note(chart.caption) : nothing}</figcaption>
  </figure>`;

/**
 * @param {string} color
 * @param {"solid" | "dashed" | "block"} shape
 */
export const swatch = (color, shape) => html`<span class="swatch ${shape}" style="color: ${color}"></span>`;

/** @param {Series[]} series */
function legend(series) {
  if (series.length < 2) return nothing;
  const entries = series.filter(({ faint }) => !faint);
  const unnamed = series.length - entries.length;
  if (unnamed) entries.push({ label: `${unnamed} more, in grey`, color: COLORS.faint });
  return html`<ul class="legend">${entries.map(({ label, color, dashed }) => html`<li>${swatch(color, dashed ? "dashed" : "solid")}${label}</li>`)}</ul>`;
}

/** Draws its `config` while it is on the page, and frees the chart when it is taken off. */
class LineChart extends HTMLElement {
  /** @type {Tree} */
  #config = {};
  /** @type {Chart | undefined} */
  #chart;

  /** @param {Tree} config */
  set config(config) {
    this.#config = config;
    this.#draw();
  }

  connectedCallback() {
    this.#draw();
  }

  disconnectedCallback() {
    this.#draw();
  }

  #draw() {
    this.#chart?.destroy();
    this.#chart = this.isConnected ? new Chart(this.querySelector("canvas"), this.#config) : undefined;
  }
}
customElements.define("line-chart", LineChart);
