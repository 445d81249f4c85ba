// The page's requests as commands for a POSIX shell.

import { el } from "./dom.js";
import { heldKey } from "./key.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCommand(title, path, body) {
  const command = [
    `curl -s ${shellQuoted(`${location.origin}/v1${path}`)}`,
    heldKey() && '-H "Authorization: Bearer $BREAKEVEN_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
  const text = el("pre", { tabindex: 0, role: "group", "aria-label": title }, command);
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected"; // A page on plain HTTP has no clipboard.
    }
  };
  const copy = el("button", { type: "button", "aria-live": "polite", onclick }, "Copy");
  return [el("div", { class: "heading" }, el("h3", {}, title), copy), text];
}
