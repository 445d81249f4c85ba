// What an edit to one part of the question does to the others.

import { idIn } from "../question/references.js";
import { workloadNames } from "./form-traffic.js";
import { refreshGuesses } from "./guesses.js";
import { runByUser, SHARED_TERMS } from "./starts.js";

/** @import { Draft } from "./draft.js" */

export class Consequences {
  /** @type {WeakMap<Tree, string>} For each setup, the last GPU that its profile named, or "" for none yet. */
  #gpus = new WeakMap();
  /** @type {{list: unknown[], workloads: unknown[], names: string[]}} As they were after the last edit. */
  #traffic = { list: [], workloads: [], names: [] };

  /** @param {Draft} draft */
  constructor(draft) {
    this.draft = draft;
  }

  follow() {
    for (const setup of this.draft.items("self_hosted")) this.#followGpu(setup);
    this.#followWorkloads();
    this.#keepTermsApart();
    refreshGuesses(this.draft);
  }

  /**
   * A server's price is for one kind of GPU. It is put aside when the profile moves to another, and comes back
   * with its own.
   * @param {string} setup
   */
  #followGpu(setup) {
    const { draft } = this;
    const owner = draft.get(setup);
    const [before, now] = [this.#gpus.get(owner), idIn(draft.get(`${setup}.profile.accelerator`))];
    this.#gpus.set(owner, now ?? before ?? "");
    if (before === undefined || !now || before === now) return;
    for (const path of [`${setup}.hardware`, `${setup}.peak_hardware`]) {
      const pricedFor = idIn(draft.get(`${path}.accelerator`)) ?? before;
      if (!pricedFor || pricedFor === now) continue;
      const wasChosen = draft.get(path) !== undefined && !draft.isGuess(path);
      draft.switchTab(path, { from: `gpu ${pricedFor}`, to: `gpu ${now}` });
      if (wasChosen) owner.$formerGpu = pricedFor;
    }
  }

  /** An option names the workloads that it moves, so its list follows them as they are renamed or removed. */
  #followWorkloads() {
    const { draft } = this;
    const [before, list, names] = [this.#traffic, draft.get("workloads"), workloadNames(draft)];
    this.#traffic = { list, workloads: [...list], names };
    const isEditedInPlace = list === before.list && list.length === before.workloads.length;
    const nameNow = (/** @type {string} */ name) => {
      const at = before.names.indexOf(name);
      const moved = isEditedInPlace ? at : list.indexOf(before.workloads[at]);
      const byTitle = draft.items("workloads").findIndex((path) => draft.get(`${path}.name`) === name);
      return names[moved] ?? (names.includes(name) ? name : names[byTitle]);
    };
    for (const option of [...runByUser(draft), ...draft.items("hosted")].map((path) => draft.get(path))) {
      if (!Array.isArray(option.serves)) continue;
      option.serves = option.serves.map(nameNow).filter(Boolean);
      if (!option.serves.length) delete option.serves;
    }
  }

  /** Terms that have differed keep their own controls, even when a digit on the way makes them alike. */
  #keepTermsApart() {
    const { draft } = this;
    const termsOf = (/** @type {string} */ owner) =>
      JSON.stringify(
        SHARED_TERMS.map((key) => draft.get(`${owner}.${key}`)),
        (key, value) => (key.startsWith("$") || value?.length === 0 ? undefined : value),
      );
    if (new Set(runByUser(draft).map(termsOf)).size > 1) draft.set("$termsApart", true);
  }
}
