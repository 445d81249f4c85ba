// Calls to /v1. They ask for a key when one is needed, and wait their turn when the service is busy.

import { askForKey, heldKey } from "./key.js";

const MOST_RETRIES = 4;
const DEFAULT_RETRY_S = 2;

/** A refusal. `cure` is its message without the name of the field. */
export class Problem extends Error {
  constructor({ detail, field = null, status = null }) {
    super(detail);
    this.field = field;
    this.status = status;
    this.cure = field && detail.startsWith(`${field}: `) ? detail.slice(field.length + 2) : detail;
  }
}

/** Resolves to a successful Response. `onBusy` is told of each wait. */
export async function send(method, path, { json, body, headers, signal, onBusy } = {}) {
  for (let retries = 0; ;) {
    const key = heldKey();
    const response = await fetch(`/v1${path}`, {
      method,
      signal,
      body: json ? JSON.stringify(json) : body,
      headers: {
        ...headers,
        ...(json && { "Content-Type": "application/json" }),
        ...(key && { Authorization: `Bearer ${key}` }),
      },
    }).catch(() => {
      throw new Problem({ detail: "The service did not answer. Check that it is running." });
    });
    if (response.ok) return response;
    const problem = await problemIn(response);
    if (problem.status === 401 || (problem.status === 403 && problem.field === "Authorization")) {
      if (key === heldKey() && !(await askForKey(whyKeyIsNeeded(problem, key)))) {
        throw new Problem({ detail: whyKeyIsNeeded(problem, key), status: problem.status });
      }
    } else if (problem.status === 503 && retries < MOST_RETRIES) {
      onBusy?.();
      await backOff(Number(response.headers.get("Retry-After")) || DEFAULT_RETRY_S, retries++);
    } else {
      throw problem;
    }
  }
}

export const call = async (method, path, options) => (await send(method, path, options)).json();

/** Every record of a collection, over as many pages as it takes. */
export async function listAll(collection, query, options) {
  const items = [];
  let cursor = null;
  do {
    const parameters = new URLSearchParams({ ...query, limit: 1000, ...(cursor && { cursor }) });
    const page = await call("GET", `/${collection}?${parameters}`, options);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** Each call gives a new signal and aborts the one before, so that only the newest work finishes. */
export function newestOnly() {
  let controller = null;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

async function problemIn(response) {
  const sent = await response.json().catch(() => null); // A proxy may answer in HTML.
  const detail = sent?.detail ?? `The service answered with status ${response.status}.`;
  return new Problem({ detail, field: sent?.field, status: response.status });
}

function whyKeyIsNeeded(problem, refusedKey) {
  if (problem.status === 403) return "That key can only read. This needs a write key.";
  if (refusedKey) return "That key is unknown or revoked.";
  return "This service asks for a key. Whoever runs it can make one with “breakeven keys create”.";
}

/** Longer each time, and at random, so that many open pages do not all come back at once. */
function backOff(seconds, retries) {
  const ms = 1000 * seconds * 1.5 ** retries * (1 + Math.random() / 4);
  return new Promise((resolve) => setTimeout(resolve, ms));
}
