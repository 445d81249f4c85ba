"""Engines, lengths, SLOs and noise drawn at random, to score the headroom on cases that did not tune it."""

import math
import random

from tests.deployments.fleets import Engine, ramp

UNSEEN_SEEDS = range(136, 172)
"""The lower seeds guided the headroom's rules. Take higher ones after changing those."""


def drawn_engine(seed):
    """An engine, the spread in logs of its windows' times, and the dice for its histories."""
    dice = random.Random(f"engine {seed}")

    def between(low, high):
        return math.exp(dice.uniform(math.log(low), math.log(high)))

    shape = ["straight", "steepening", "experts", "one cost a token", "stairs", "straight"][seed % 6]
    base_ms, prompt_ms = between(6, 35), between(0.02, 0.15)
    token_ms = prompt_ms * (1 if shape == "one cost a token" else between(1, 3))
    context_ms, experts_ms = between(1.5e-5, 1.5e-4), base_ms * between(0.7, 3)
    asleep, stair, knee = dice.uniform(0.9, 0.98), dice.choice([8, 32]), dice.choice([16, 32, 64])
    decode_ms = {
        "steepening": lambda n: (base_ms**3 + (base_ms * n / knee) ** 3) ** (1 / 3),
        "experts": lambda n: base_ms / 2 + experts_ms * (1 - asleep**n),
        "stairs": lambda n: base_ms + token_ms * stair * math.ceil(n / stair),
    }.get(shape, lambda n: base_ms + token_ms * n)
    prompt, answer = round(between(200, 8000)), round(between(40, 600))
    cached = round(prompt * dice.uniform(0.3, 0.9)) if dice.random() < 0.35 else 0
    cv, batch_size = dice.choice([0.3, 0.5, 0.8, 1.0]), dice.choice([16, 32, 64, 128, 256])

    idle_ttft, idle_tpot = decode_ms(1) + prompt_ms * (prompt - cached), decode_ms(1) + context_ms * prompt
    limits = {
        "ttft_ms": lambda: round(idle_ttft * between(5, 20)),
        "tpot_ms": lambda: round(idle_tpot * between(1.6, 4), 1),
        "latency_ms": lambda: round((idle_ttft + idle_tpot * answer) * (1 + 3 * cv) * between(1.5, 3)),
    }
    both = ["ttft_ms", "tpot_ms"]
    slo = {
        name: limits[name]() for name in dice.choice([["ttft_ms"], ["tpot_ms"], both, both, ["latency_ms"]])
    }
    slo["percentile"] = dice.choice([90, 95, 95, 99])
    engine = Engine(decode_ms, prompt_ms, context_ms, batch_size, prompt, answer, slo, cached, cv)
    return engine, dice.choice([0, 0, 0.03, 0.08]), dice


def drawn_histories(seed):
    """An engine, its true safe rate, and its windows by the share of that rate to which the load rose."""
    engine, noise, dice = drawn_engine(seed)
    safe, histories = engine.true_safe_rate(24_000), {}
    seconds = 300 * round(min(max(40_000 / safe, 7200), 86_400) / 300)
    for lowest, highest in (dice.uniform(0.1, 0.4), 0.8), (0.15, 0.45), (0.1, 0.65), (0.3, 0.95), (0.3, 1.1):
        histories[highest] = ramp(engine, lowest * safe, highest * safe, seconds, seed=seed)
        for window in histories[highest]:
            factor = dice.lognormvariate(0, noise)
            window |= {name: factor * window[name] for name in ("ttft_ms", "tpot_ms", "latency_ms")}
    return engine, safe, histories
