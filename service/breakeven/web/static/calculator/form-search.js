// A search of the catalog for the best ways to run one model, or each of several.

import { nothing } from "/vendor/lit-html.js";
import { actions, fold, grid, group, remark } from "./form.js";
import { canLeaveWorkloads, workloadToggles } from "./form-terms.js";
import { asOffers, byName } from "./offers.js";

/** @import { Form } from "./form.js" */

/** @param {Form} form */
export function searchGroup(form) {
  const { draft } = form;
  if (!draft.get("search")) return nothing;
  const search = form.part("search");
  const providers = ["hardware-prices", "hosted-prices"]
    .flatMap((collection) => draft.catalog.list(collection))
    .map(({ provider }) => provider);
  const chooseModels = (/** @type {string[] | undefined} */ models) =>
    search.set("model", models?.length === 1 ? models[0] : models);
  return group(
    "Search the catalog",
    grid(
      search.list("model", { offers: byName(draft.catalog, "models"), write: chooseModels }),
      search.list("accelerators", { blank: "Any", offers: byName(draft.catalog, "accelerators") }),
      remark("Finds each model's cheapest setups and APIs. Speed that nobody has measured is estimated."),
    ),
    fold(
      "Narrow or widen the search",
      search.list("providers", { blank: "Any", offers: asOffers(providers.filter(Boolean).sort()) }),
      search.list("billings", { blank: "Any, but spot only for offline work" }),
      search.list("weight_precisions", { blank: "Any, but 4 bits only if published so" }),
      search.fields("limit"),
      search.field("estimates", { wide: true }),
    ),
    canLeaveWorkloads(search)
      ? fold(
          "Which workloads may move",
          remark("Of these, each option moves only those that pay."),
          workloadToggles(search, "May move"),
        )
      : nothing,
    actions(form.button("Remove the search", () => draft.set("search", undefined))),
  );
}
