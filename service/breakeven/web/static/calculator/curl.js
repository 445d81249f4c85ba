// The page's requests as commands for a POSIX shell.

import { html } from "/vendor/lit-html.js";
import { heldKey } from "../key.js";

/** @param {string} text */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * @param {string} title
 * @param {string} path
 * @param {Tree} body
 */
export function curlCommand(title, path, body) {
  const command = [
    `curl -s ${shellQuoted(`${location.origin}/v1${path}`)}`,
    heldKey() && '-H "Authorization: Bearer $BREAKEVEN_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
  const copy = async (/** @type {{target: HTMLElement}} */ { target }) => {
    getSelection()?.selectAllChildren(/** @type {Element} */ (target.parentElement?.nextElementSibling));
    try {
      await navigator.clipboard.writeText(command);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected"; // A page on plain HTTP has no clipboard.
    }
  };
  return html`<div class="heading">
      <h3>${title}</h3>
      <button type="button" aria-live="polite" @click=${copy} @blur=${reset}>Copy</button>
    </div>
    <pre tabindex="0" role="group" aria-label=${title}>${command}</pre>`;
}

/** @param {{target: HTMLElement}} event */
function reset({ target }) {
  target.textContent = "Copy";
}
