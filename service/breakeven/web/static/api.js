// Calls to /v1. They ask for a key when one is needed, wait their turn when the service is busy, and give
// up when it does not answer.

import { askForKey, forgetKey, heldKey, holdKey } from "./key.js";

const MOST_RETRIES = 4;
const DEFAULT_RETRY_S = 2;
const PATIENCE_S = 60;
const UPLOAD_PATIENCE_S = 300;

/**
 * @typedef {object} Mistake An entry of a refusal's `errors`, or a warning or reason that has a field.
 * @property {string} code
 * @property {string} detail
 * @property {string | null} [field]
 * @property {number | null} [minimum]
 * @property {number | null} [maximum]
 *
 * @typedef {object} CallOptions
 * @property {unknown} [json]
 * @property {FormData} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {() => void} [onBusy] Told of each wait for a busy service.
 */

/** A refusal, or with no status, a call that got no reply. */
export class Problem extends Error {
  /** @param {{detail: string, status?: number, field?: string | null, errors?: Mistake[]}} problem */
  constructor({ detail, status, field, errors }) {
    super(detail);
    this.status = status;
    /** Whether the cure lies in what was sent, so that sending it again would not help. */
    this.isAboutInput = status === 400 || status === 422;
    this.mistakes = errors ?? [{ code: "invalid", field, detail: detail.replace(`${field}: `, "") }];
  }
}

/**
 * Narrows what was caught. Anything else is a fault of the page, which belongs in the console.
 * @param {unknown} error
 */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/**
 * Resolves to the body and headers of a successful reply.
 * @param {string} method
 * @param {string} path
 * @param {CallOptions} [options]
 */
export async function send(method, path, options = {}) {
  let key = heldKey();
  for (let retries = 0; ; ) {
    const { response, content } = await exchange(method, path, key, options);
    const problem = response.ok ? null : await problemIn(response, content);
    if (problem && wantsAnotherKey(problem)) {
      if (response.status === 401 && key === heldKey()) forgetKey();
      const reason = whyKeyIsNeeded(response.status, key);
      key = await askForKey(reason);
      if (!key) throw new Problem({ detail: reason, status: response.status });
      continue;
    }
    // Only a key that the service took replaces the one that is held.
    if (key) holdKey(key);
    if (!problem) return { content, headers: response.headers };
    if (response.status !== 503 || retries === MOST_RETRIES) throw problem;
    options.onBusy?.();
    await backOff(Number(response.headers.get("Retry-After")) || DEFAULT_RETRY_S, retries++);
  }
}

/**
 * Resolves to the JSON of a successful reply.
 * @param {string} method
 * @param {string} path
 * @param {CallOptions} [options]
 * @returns {Promise<any>}
 */
export async function call(method, path, options) {
  return JSON.parse(await (await send(method, path, options)).content.text());
}

/**
 * Every item of a list, over as many pages as it takes.
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {CallOptions} [options]
 * @returns {Promise<any[]>}
 */
export async function listAll(path, query, options) {
  return (await pagesOf(path, query, options)).flatMap(({ items }) => items);
}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {CallOptions} [options]
 * @returns {Promise<Tree[]>}
 */
export async function pagesOf(path, query, options) {
  const pages = [];
  const parameters = new URLSearchParams({ ...query, limit: "1000" });
  for (;;) {
    const page = await call("GET", `${path}?${parameters}`, options);
    pages.push(page);
    if (!page.next_cursor) return pages;
    parameters.set("cursor", page.next_cursor);
  }
}

/**
 * A saved scenario, and the number of its id's last version.
 * @param {string} reference
 * @param {CallOptions} [options]
 * @returns {Promise<{scenario: Api["Scenario"], lastVersion: number}>}
 */
export async function readScenario(reference, options) {
  const { content, headers } = await send("GET", `/scenarios/${encodeURIComponent(reference)}`, options);
  const scenario = JSON.parse(await content.text());
  return { scenario, lastVersion: Number(headers.get("ETag")?.match(/\d+/)?.[0] ?? scenario.version) };
}

/**
 * The header that makes a write fail if anyone has written since that version.
 * @param {number} version
 */
export const onlyIfAt = (version) => ({ "If-Match": `"${version}"` });

/** Each call gives a new signal and aborts the one before, so that only the newest work finishes. */
export function newestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

/**
 * @param {string} method
 * @param {string} path
 * @param {string | null} key
 * @param {CallOptions} options
 */
async function exchange(method, path, key, { json, body, headers, signal }) {
  const seconds = body ? UPLOAD_PATIENCE_S : PATIENCE_S;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), seconds * 1000);
  try {
    const response = await fetch(`/v1${path}`, {
      method,
      signal: signal ? AbortSignal.any([signal, deadline.signal]) : deadline.signal,
      body: json ? JSON.stringify(json) : body,
      headers: {
        ...headers,
        ...(json ? { "Content-Type": "application/json" } : {}),
        ...(key ? { Authorization: `Bearer ${key}` } : {}),
      },
    });
    return { response, content: await response.blob() };
  } catch {
    const detail = deadline.signal.aborted
      ? `The service did not answer within ${seconds} seconds.`
      : "The service did not answer. Check that it is running.";
    throw new Problem({ detail });
  } finally {
    clearTimeout(timer);
  }
}

/**
 * A proxy may answer in HTML.
 * @param {Response} response
 * @param {Blob} content
 */
async function problemIn({ status, headers }, content) {
  return headers.get("Content-Type")?.startsWith("application/problem+json")
    ? new Problem(JSON.parse(await content.text()))
    : new Problem({ detail: `The service answered with status ${status}.`, status });
}

/** @param {Problem} problem */
const wantsAnotherKey = ({ status, mistakes }) =>
  status === 401 || (status === 403 && mistakes[0].field === "Authorization");

/**
 * @param {number} status
 * @param {string | null} refusedKey
 */
function whyKeyIsNeeded(status, refusedKey) {
  if (status === 403) return "That key can only read. This needs a write key.";
  if (refusedKey) return "That key is unknown or revoked.";
  return "This service asks for a key. Whoever runs it can make one with “breakeven keys create”.";
}

/**
 * Longer each time, and at random, so that many open pages do not all come back at once.
 * @param {number} seconds
 * @param {number} retries
 */
function backOff(seconds, retries) {
  const ms = 1000 * seconds * 1.5 ** retries * (1 + Math.random() / 4);
  return new Promise((resolve) => setTimeout(resolve, ms));
}
