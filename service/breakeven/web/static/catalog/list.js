// Finding a record. The service does the searching, a page at a time.

import { counted } from "/static/format.js";
import { html, nothing } from "/vendor/lit-html.js";
import { small } from "../answer/section.js";
import { table } from "../answer/table.js";
import { asProblem, call, newestOnly } from "../api.js";
import { control, enteredIn, onSubmit } from "../browsing/control.js";
import { queryOf, tabs, today } from "../browsing/view.js";
import { asSentence } from "../question/wording.js";
import { addressIn, COLLECTIONS, titleOf } from "./collections.js";

/** @import { View } from "../browsing/view.js" */
/** @import { Collection } from "./collections.js" */

const PAGE_SIZE = "50";
const TYPING_PAUSE_MS = 200;

/**
 * @param {View} view
 * @param {Collection} collection
 */
export async function showList(view, collection) {
  const { address } = view;
  const opened = { ...address };
  const nextSignal = newestOnly();
  /** @type {{items: Tree[], next_cursor?: string}} */
  let found = { items: [] };
  let failure = "";

  /** @param {AbortSignal} signal @param {string} [cursor] */
  async function read(signal, cursor) {
    const query = queryOf({ q: address.q?.trim(), as_of: address.as_of, limit: PAGE_SIZE, cursor });
    const page = await call("GET", `/${collection.name}?${query}`, { signal });
    found = { ...page, items: [...(cursor ? found.items : []), ...page.items] };
  }

  /** @param {string} [cursor] */
  const search = (cursor) =>
    view.busyWith(async () => {
      const signal = AbortSignal.any([view.signal, nextSignal()]);
      if (!cursor) await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
      const alreadyShown = found.items.length;
      const problem = await read(signal, cursor).then(() => null, asProblem);
      if (signal.aborted) return;
      failure = problem ? asSentence(problem.mistakes[0].detail) : "";
      draw();
      if (cursor) view.focus(`tbody tr:nth-child(${alreadyShown + 1}) a`);
    });

  /** @param {Event} event */
  function change(event) {
    const [name, value] = enteredIn(event);
    view.remember({ [name]: String(value) });
    search();
  }

  const name = (/** @type {Tree} */ record) => [
    html`<a href=${addressIn(collection, { id: record.id })}>${titleOf(record)}</a>`,
    titleOf(record) === record.id ? nothing : small(record.id),
  ];

  function draw() {
    const { items, next_cursor: cursor } = found;
    const count = `${cursor ? "The first " : ""}${counted(items.length, collection.noun)}. ${collection.about}`;
    const links = COLLECTIONS.map((each) => ({
      title: each.title,
      href: addressIn(each),
      isCurrent: each === collection,
    }));
    view.draw(html`<div class="heading">
        <h1>Catalog</h1>
        <a class="button" href=${addressIn(collection, { do: "import" })}>Import ${collection.noun}s</a>
      </div>
      ${tabs("Collections", links)}
      <form role="search" class="fields" autocomplete="off" @input=${change} @submit=${onSubmit(() => search())}>
        ${control("q", { label: "Find", kind: "text" }, opened.q)}
        ${collection.isDated ? control("as_of", { label: "In force on", kind: "date" }, opened.as_of ?? today()) : nothing}
      </form>
      <p role="status" class=${failure ? "error" : "note"}>${failure || (items.length ? count : `No ${collection.noun} matches.`)}</p>
      ${items.length && !failure ? table(collection.title, items, [{ title: "Name", cell: name }, ...collection.columns]) : nothing}
      ${cursor && !failure ? html`<div class="actions"><button @click=${() => search(cursor)}>Show more</button></div>` : nothing}`);
  }

  await read(view.signal);
  draw();
}
