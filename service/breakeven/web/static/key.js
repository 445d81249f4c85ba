// The API key: asked for when the service wants one, and kept only for as long as the tab is open.

import { el, note } from "./dom.js";

const STORAGE_NAME = "breakeven-key";

let asking = null;

export const heldKey = () => sessionStorage.getItem(STORAGE_NAME);

/** Resolves to whether a key was given. Requests that are refused together share one dialog. */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const input = el("input", {
      id: "key",
      type: "password",
      required: true,
      autocomplete: "off",
      pattern: "\\s*[!-~]+\\s*", // Only these can go in a header.
    });
    const onclose = () => {
      const given = dialog.returnValue === "given";
      if (given) sessionStorage.setItem(STORAGE_NAME, input.value.trim());
      dialog.remove();
      asking = null;
      resolve(given);
    };
    const dialog = el(
      "dialog",
      { "aria-labelledby": "key-title", onclose },
      el(
        "form",
        { method: "dialog" },
        el("h2", { id: "key-title" }, "A key is needed"),
        el("p", {}, reason),
        el("div", { class: "field" }, el("label", { for: "key" }, "API key"), input),
        note("It stays in this tab, and never goes in a link."),
        el(
          "div",
          { class: "actions" },
          el("button", { class: "primary", value: "given" }, "Use this key"),
          el("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        ),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
