"""Risk and sensitivity, within what is left of the budget. Neither ever costs a comparison its answer."""

from collections.abc import Sequence
from contextlib import suppress

from breakeven.budget import OverBudgetError
from breakeven.codes import Code
from breakeven.cost.analysis.risk import DRAWS, RiskAnalysis
from breakeven.cost.analysis.sensitivity import SensitivityAnalysis
from breakeven.cost.comparison import BreakEven, InputSensitivity, Option, Risk
from breakeven.cost.work import holding_back
from breakeven.planning.planner import Planner
from breakeven.values import Notice

_FEW_DRAWS = 256
"""These keep a chance within about three points in a hundred."""
_KEPT_AFTER_RISK = 0.25
"""Of the remaining budget, for a second try with fewer draws and for sensitivity."""
_KEPT_FOR_THE_VERDICT = 0.1
_CURE = "Ask for it on a shortlist of the options, or with fewer months."


class OptionalAnalyses:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._question, self._budget = planner, planner.question, planner.budget
        self.warnings: list[Notice] = []
        """What was cut short."""

    def risk(self, options: Sequence[Option]) -> Risk | None:
        planner, horizon, budget = self._planner, self._question.horizon, self._budget
        if (terms := self._question.terms.uncertainty) is None:
            return None
        risk, errors = None, {option.name: option.relative_error for option in options}
        for draws in DRAWS, _FEW_DRAWS:
            with suppress(OverBudgetError), holding_back(budget, _KEPT_AFTER_RISK * budget.remaining):
                analysis = RiskAnalysis(terms, planner.plans, errors, budget, draws)
                if horizon:
                    risk = analysis.over(horizon, planner.projections)
                else:
                    risk = analysis.of_one_month(is_job=self._question.is_job)
                break
        if risk is None or risk.draws < DRAWS:
            outcome = f"rests on {risk.draws} draws in place of {DRAWS:,}" if risk else "is left out"
            self._warn(f"The risk takes too long for one request, so it {outcome}.", "uncertainty")
        return risk

    def sensitivity(
        self, winner: str | None, horizon_winner: str | None, break_even: Sequence[BreakEven]
    ) -> tuple[InputSensitivity, ...] | None:
        planner, horizon, budget = self._planner, self._question.horizon, self._budget
        if (terms := self._question.terms.sensitivity) is None:
            return None
        with holding_back(budget, _KEPT_FOR_THE_VERDICT * budget.remaining):
            analysis = SensitivityAnalysis(
                terms, planner, winner, horizon, horizon_winner, budget, is_job=self._question.is_job
            )
            found, left_out = analysis.inputs(planner.builder.mix, break_even)
        if left_out:
            names = ", ".join(name.replace("_", " ").replace("slo", "the SLO") for name in left_out)
            self._warn(
                f"Sensitivity takes too long for one request, so it leaves out {names}.", "sensitivity"
            )
        return found or None

    def _warn(self, problem: str, field: str) -> None:
        self.warnings.append(Notice(code=Code.CUT_SHORT, detail=f"{problem} {_CURE}", field=field))
