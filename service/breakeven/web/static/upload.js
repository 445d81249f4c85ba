// Benchmark files, read by a dry run of the import. Nothing is stored: the profile travels in the URL.

import { Problem, call, newestOnly } from "./api.js";
import { idIn, ownLengths } from "./catalog.js";
import { byId, fill } from "./dom.js";
import { setValue } from "./form.js";
import { counted } from "./format.js";

const MAX_NOTES_LENGTH = 2000;

/** Fields that have a control of their own, or that only a stored record needs. */
const LEFT_OUT = ["id", "fit", "gpus", "model", "accelerator", "weight_precision", "kv_capacity_tokens"];

/** The service's defaults. Sent back, they would count as given, and drop out of the assumptions. */
const DEFAULTS = { kv_precision: "bf16", gpu_memory_utilization: 0.9 };

/** The profile in the form's `uploaded` value, or null. A link may hold anything. */
export function uploadedIn(text) {
  try {
    const profile = JSON.parse(text);
    return profile.curve.points.every((point) => point.input_tokens > 0) ? profile : null;
  } catch {
    return null;
  }
}

export function requireUpload(form) {
  const { source, uploaded } = form.elements;
  if (source.value !== "files" || uploadedIn(uploaded.value)) return;
  const detail = uploaded.value ? "The benchmark in this link is cut short. " : "";
  throw new Problem({
    detail: `${detail}Choose or drop the files that your benchmark wrote.`,
    field: "files",
  });
}

export function describeUpload(form) {
  const profile = uploadedIn(form.elements.uploaded.value);
  const runs = profile && counted(profile.curve.points.length, "run");
  fill(byId("upload-summary"), profile && `Using ${runs} of ${profile.name ?? "an unnamed model"}.`);
}

/** `onStart` is called when reading begins, then `onRead` with the form filled in, or `onFailure`. */
export function watchUploads(form, { onStart, onRead, onFailure }) {
  const nextSignal = newestOnly();
  const [picker, choice, questions] = ["files", "upload-choice", "upload-questions"].map(byId);
  const answers = [...questions.querySelectorAll("[data-field]")];
  let files = [];
  let reading = null;

  async function read() {
    const signal = nextSignal();
    form.elements.source.value = "files";
    form.elements.uploaded.value = "";
    choice.closest(".field").hidden = true;
    onStart();
    const body = new FormData();
    for (const file of files) body.append("files", file);
    const given = answers
      .filter(({ value }) => value.trim())
      .map((each) => [each.dataset.field, each.value.trim()]);
    const query = new URLSearchParams([["dry_run", "true"], ...given]);
    try {
      reading = await call("POST", `/imports/profiles?${query}`, { body, signal });
    } catch (problem) {
      if (signal.aborted) return;
      if (!answers.some(({ dataset }) => dataset.field === problem.field)) problem.field = "files";
      questions.open = true;
      return onFailure(problem);
    }
    const label = (item) => `${item.id}, ${counted(item.curve.points.length, "run")}`;
    fill(
      choice,
      reading.items.map((item, at) => new Option(label(item), at)),
    );
    choice.closest(".field").hidden = reading.items.length === 1;
    use();
  }

  function use() {
    if (form.elements.source.value !== "files") return; // The user moved on while the files were read.
    fillIn(form, reading, reading.items[choice.value]);
    onRead();
  }

  function take(chosen) {
    if (!chosen.length) return;
    files = [...chosen];
    for (const answer of answers) answer.value = "";
    picker.value = ""; // So that choosing the same files again is noticed.
    questions.hidden = false;
    read();
  }

  picker.addEventListener("change", () => take(picker.files));
  choice.addEventListener("change", use);
  questions.addEventListener("change", read);
  watchDrops(take);
}

/** Files may be dropped anywhere on the page, which would otherwise be left for the file. */
function watchDrops(take) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files);
    });
  }
}

/** What the import warned of and skipped, a line each. As the profile's notes, they reach its report. */
function notesOn({ warnings, skipped }, item) {
  const lines = [
    item.notes,
    ...warnings.map(({ detail }) => detail),
    skipped.length > 1 && `${skipped.length} parts of the files were skipped.`,
    ...skipped.map(({ where, reason }) => `Skipped ${where}: ${reason}`),
  ];
  const notes = lines.filter(Boolean).join("\n").replaceAll("\0", "");
  return notes.length > MAX_NOTES_LENGTH
    ? `${notes.slice(0, MAX_NOTES_LENGTH - 1).toWellFormed()}…`
    : notes || null;
}

function fillIn(form, reading, item) {
  const told = Object.entries(item).filter(
    ([name, value]) => !LEFT_OUT.includes(name) && DEFAULTS[name] !== value,
  );
  const profile = { ...Object.fromEntries(told), notes: notesOn(reading, item) };
  form.elements.uploaded.value = JSON.stringify(profile, (_, value) => value ?? undefined);
  for (const name of ["gpus", "weight_precision", "kv_capacity_tokens"]) setValue(form, name, item[name]);
  for (const name of ["model", "accelerator"]) setValue(form, name, idIn(item[name]));
  [form.elements.input_tokens.value, form.elements.output_tokens.value] = ownLengths(item);
}
