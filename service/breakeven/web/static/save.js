// Saving the comparison as a scenario, and going on to its report.

import { send } from "./api.js";
import { byId, fill } from "./dom.js";
import { clearErrors, numberIn, requireFilled, shareIn, showBesideField, textIn, valuesOf } from "./form.js";

const MAX_ID_LENGTH = 128;
const TRENDS = [
  "traffic_growth_per_year",
  "hosted_price_change_per_year",
  "hardware_price_change_per_year",
  "discount_rate_per_year",
];

/** "Support chat, Q3" gives "support-chat-q3". */
const idFor = (name) =>
  name
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase()
    .replace(/[^a-z0-9._]+/g, "-")
    .replace(/^[^a-z0-9]+|-+$/g, "")
    .slice(0, MAX_ID_LENGTH);

/** Returns a function that opens the dialog for a comparison request. */
export function prepareSaving() {
  const [dialog, form, message, submit] = ["save-dialog", "save-form", "save-message", "save-submit"].map(
    byId,
  );
  let comparison = null;
  let agreedTag = null; // The ETag of the scenario that the user has been told they would add to.

  function reset() {
    agreedTag = null;
    clearErrors(form);
    fill(message);
    fill(submit, "Save and open the report");
  }

  async function save() {
    const values = valuesOf(form);
    requireFilled(form);
    const id = idFor(textIn(values, "name"));
    if (!id)
      return showBesideField(form, { field: "id", cure: "Put a letter from a to z, or a digit, in it." });
    const horizon = { months: numberIn(values, "months") };
    for (const name of TRENDS) horizon[name] = shareIn(values, name);
    const json = { ...comparison, horizon, sensitivity: {} };
    const headers = agreedTag ? { "If-Match": agreedTag } : { "If-None-Match": "*" };
    try {
      const saved = await send("PUT", `/scenarios/${id}`, { json, headers });
      // The same request adds no version, though its records may have moved since it was saved.
      if (saved.headers.get("ETag") === agreedTag)
        await send("POST", `/scenarios/${id}/reprice`, { json: { as_of: json.as_of }, headers });
    } catch (problem) {
      if (problem.status !== 412) throw problem;
      return offerVersion(id);
    }
    dialog.close();
    location.assign(`/report#scenario=${id}`);
  }

  async function offerVersion(id) {
    // An id keeps its first version even when it is retired, and the ETag names its last.
    agreedTag = (await send("GET", `/scenarios/${id}@1`)).headers.get("ETag");
    fill(message, `There is already a scenario “${id}”. Change the name, or add this as its next version.`);
    fill(submit, "Add a version");
  }

  form.addEventListener("input", reset);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    clearErrors(form);
    form.ariaBusy = "true";
    try {
      await save();
    } catch (problem) {
      const control = showBesideField(form, problem);
      if (control) control.focus();
      else fill(message, problem.message);
    } finally {
      form.ariaBusy = "false";
    }
  });
  byId("save-cancel").addEventListener("click", () => dialog.close());

  return (request) => {
    comparison = request;
    reset();
    dialog.showModal();
  };
}
