// The trade's abbreviations, which the service's sentences use, explained beside those sentences.

import { nothing } from "/vendor/lit-html.js";
import { note } from "./section.js";

const MEANINGS = {
  SLO: "The SLO (service-level objective) is your set of latency targets.",
  TTFT: "TTFT is the time to the first token.",
  TPOT: "TPOT is the time per output token, after the first.",
  knee: "The knee is the batch size beyond which doubling it saves under 10%.",
  "KV cache": "The KV cache is the GPU memory that holds the requests in progress.",
};

/**
 * A note on each term that these sentences use.
 * @param {string[]} sentences
 */
export function termsIn(sentences) {
  const used = Object.entries(MEANINGS).filter(([term]) =>
    sentences.some((sentence) => new RegExp(`\\b${term}\\b`).test(sentence)),
  );
  return used.length ? note(used.map(([, meaning]) => meaning).join(" ")) : nothing;
}
