"""The headroom that is learned from production, over the true safe rate of made-up engines.

Two replicas are watched for four to eight hours, in which their load rises from 15% of the safe rate. The
truth comes from bisection on the engine's own loop, which shares no code with the service.

With `--unseen` it scores random engines in place of the named ones, which guided the headroom's rules.
"""

import sys
from collections import defaultdict
from statistics import median

from tests.deployments.drawn_engines import UNSEEN_SEEDS, drawn_histories
from tests.deployments.fleets import ENGINES, as_deployment, ramp
from tests.deployments.plain import NOVEMBER, PLAIN
from tests.support.service import running_service

LEAST, MOST = 0.8, 1.03
"""The least holds once the load has reached 80% of the truth, and the most always."""
LOADS = {"15% to 80%": (0.15, 0.8), "15% to 45%": (0.15, 0.45), "flat at 30%": (0.3, 0.3)}


def share_of_truth(api, engine, safe, windows):
    api.ok("PUT", "/v1/deployments/d", PLAIN | as_deployment(engine))
    day = {"start": "2026-11-02T00:00:00Z", "seconds": 86_400, "replicas": 2, "requests": 0}
    for observed in [day], windows:  # The idle day clears the last case's windows.
        api.ok("POST", "/v1/deployments/d/observations", {"windows": observed})
    return api.ok("GET", f"/v1/deployments/d/status?{NOVEMBER}")["max_requests_per_s"] / 2 / safe


def score_unseen():
    by_load = defaultdict(list)
    with running_service() as service:
        for engine, safe, histories in map(drawn_histories, UNSEEN_SEEDS):
            for highest, windows in histories.items():
                by_load[highest].append(share_of_truth(service.client, engine, safe, windows))
    for highest, shares in sorted(by_load.items()):
        every = " ".join(f"{share:.2f}" for share in sorted(shares))
        print(f"to {highest:.0%}: median {median(shares):.2f} of {every}")
    most = max(map(max, by_load.values()))
    print(f"target: at most {MOST} in all, and the most is {most:.3f}")
    return int(most > MOST)


def main():
    missed = False
    print(f"{'engine':28}" + "".join(f"{load:>14}" for load in LOADS))
    with running_service() as service:
        for name, engine in ENGINES.items():
            safe, shares = engine.true_safe_rate(40_000), []
            for lowest, highest in LOADS.values():
                windows = ramp(engine, lowest * safe, highest * safe, 3600 * (4 if safe > 2 else 8))
                shares.append(share_of_truth(service.client, engine, safe, windows))
            print(f"{name:28}" + "".join(f"{share:14.2f}" for share in shares))
            missed |= shares[0] < LEAST or max(shares) > MOST
    print(f"target: at least {LEAST} in the first column, and at most {MOST} in all")
    return int(missed)


if __name__ == "__main__":
    sys.exit(score_unseen() if "--unseen" in sys.argv else main())
