// A page whose address, after the #, says what it shows. Each address is opened as a new view.

import { html, nothing, render } from "/vendor/lit-html.js";
import { asProblem, newestOnly } from "../api.js";
import { asSentence } from "../question/wording.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/**
 * A link within the page. Blank values are left out.
 * @param {Record<string, string | null | undefined>} values
 */
export const addressOf = (values) => `#${queryOf(values)}`;

/** @param {Record<string, string | null | undefined>} values */
export const queryOf = (values) =>
  new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])));

/**
 * A day as the service writes it, in UTC.
 * @param {number} daysLater
 * @param {string} [day] Today, by default.
 */
export const dayAfter = (daysLater, day) =>
  new Date((day ? Date.parse(day) : Date.now()) + daysLater * 86_400_000).toISOString().slice(0, 10);

export const today = () => dayAfter(0);

/** Once the user has gone to another address, a view draws nothing more. */
export class View {
  #tasks = 0;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.signal = signal;
    /** @type {Record<string, string | undefined>} */
    this.address = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  }

  /** @param {unknown} content */
  draw(content) {
    if (this.signal.aborted) return;
    render(content, main);
    document.title = `${main.querySelector("h1")?.textContent} · Breakeven`;
  }

  /**
   * Changes the address without opening it again, so that a reload or a link shows the same.
   * @param {Record<string, string>} values
   */
  remember(values) {
    Object.assign(this.address, values);
    history.replaceState(null, "", addressOf(this.address));
  }

  /** @param {string} selector */
  focus(selector) {
    const element = /** @type {HTMLElement | null} */ (main.querySelector(selector));
    if (!element || this.signal.aborted) return;
    element.closest("details")?.setAttribute("open", "");
    if (element.tabIndex < 0) element.tabIndex = -1;
    element.focus();
  }

  /**
   * Marks the page as busy until the work is done.
   * @param {() => Promise<unknown>} work
   */
  async busyWith(work) {
    main.ariaBusy = String(++this.#tasks > 0);
    try {
      await work();
    } finally {
      if (!this.signal.aborted) main.ariaBusy = String(--this.#tasks > 0);
    }
  }
}

/**
 * @param {(view: View) => Promise<unknown>} show Draws what the view's address asks for.
 */
export function followAddress(show) {
  const nextSignal = newestOnly();
  const open = async (/** @type {Event | undefined} */ event) => {
    const view = new View(nextSignal());
    render(html`<p class="note">Loading…</p>`, main);
    await view.busyWith(() =>
      show(view).catch((error) =>
        view.draw(html`<h1>This page cannot be opened</h1>
          <p role="alert">${asSentence(asProblem(error).message)}</p>
          <div class="actions">
            <button @click=${open}>Try again</button>
            ${location.hash ? html`<a href="#">Start over</a>` : nothing}
          </div>`),
      ),
    );
    // The link that had the focus is gone, so the keyboard goes on from the new heading.
    if (event && document.activeElement === document.body) view.focus("h1");
  };
  addEventListener("hashchange", open);
  open(undefined);
}

/**
 * Links to the things that a page can show.
 * @param {string} label
 * @param {{title: string, href: string, isCurrent: boolean}[]} links
 */
export const tabs = (label, links) =>
  html`<nav class="tabs" aria-label=${label}>
    ${links.map(({ title, href, isCurrent }) => html`<a href=${href} aria-current=${isCurrent ? "true" : nothing}>${title}</a>`)}
  </nav>`;
