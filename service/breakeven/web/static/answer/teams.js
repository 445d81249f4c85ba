// What each team is charged today and under the winner, and which of its workloads move.

import { money } from "/static/format.js";
import { nothing } from "/vendor/lit-html.js";
import { titleOf } from "./options.js";
import { note, section } from "./section.js";
import { table } from "./table.js";

/** @param {Api["Comparison"]} comparison */
export function teams(comparison) {
  const { teams: totals, option, period } = comparison.verdict;
  if (option == null || totals.length < 2) return nothing;
  const sum = (/** @type {"today" | "under_winner" | "difference"} */ key) =>
    totals.reduce((total, team) => total + (team[key] ?? 0), 0);
  const all = {
    team: "All teams",
    workloads: [],
    moves: [],
    today: sum("today"),
    under_winner: sum("under_winner"),
    difference: sum("difference"),
  };
  const amount = (
    /** @type {string} */ title,
    /** @type {"today" | "under_winner" | "difference"} */ key,
  ) => ({
    title,
    numeric: true,
    hidden: totals[0][key] == null,
    cell: (/** @type {Api["TeamTotal"]} */ total) => money(total[key], comparison.currency),
  });
  return section(
    "teams",
    "Who pays",
    table(
      "Teams",
      [...totals, all],
      [
        { title: "Team", cell: ({ team }) => team ?? "No team" },
        { title: "What moves", cell: (row) => (row === all ? "" : row.moves.join("; ") || "Nothing") },
        amount("Today", "today"),
        amount("Under the winner", "under_winner"),
        amount("Difference", "difference"),
      ],
      (row) => row === all,
    ),
    note(
      `${period === "job" ? "For the job" : "For a month at today's volume"}, under ${titleOf(comparison, option)}. ` +
        "What moves shares the idle capacity and the extra costs, in proportion to its own cost.",
    ),
  );
}
