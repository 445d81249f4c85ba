// Results that come for each pair of a self-hosted and a hosted option: {self_hosted, hosted, ...}.

import { el, note, table } from "./dom.js";
import { priced } from "./options.js";

const MOST_PAIRS = 12;

/** The pairs in which both have a cost, by the cost of the self-hosted option and then of the hosted. */
export function rankedPairs(comparison, pairs) {
  const [fleets, hosts] = ["self_hosted", "hosted"].map((kind) =>
    priced(comparison, kind).map((o) => o.name),
  );
  const fleet = (pair) => fleets.indexOf(pair.self_hosted);
  const host = (pair) => hosts.indexOf(pair.hosted);
  return pairs
    .filter((pair) => fleet(pair) >= 0 && host(pair) >= 0)
    .sort((one, other) => fleet(one) - fleet(other) || host(one) - host(other));
}

/** A table for each self-hosted option. Where that is too much to read, only the cheapest of each kind. */
export function pairTables(ranked, columns) {
  const titled = (title, first, pairs) => [el("h3", {}, title), table(title, [first, columns], pairs)];
  const ofFleet = ([name, pairs]) =>
    titled(`${name} against each host`, { title: "Hosted", cell: (pair) => pair.hosted }, pairs);
  const byFleet = [...Map.groupBy(ranked, (pair) => pair.self_hosted)];
  if (ranked.length <= MOST_PAIRS || byFleet.length === 1) return byFleet.map(ofFleet);
  const { hosted } = ranked[0];
  const others = ranked.filter((pair) => pair.hosted === hosted).slice(1);
  return [
    ofFleet(byFleet[0]),
    titled(
      `The others against ${hosted}`,
      { title: "Self-hosted", cell: (pair) => pair.self_hosted },
      others,
    ),
    note(`Of ${ranked.length} pairs, these hold the cheapest self-hosted option or the cheapest host.`),
  ];
}
