"""Runs in aiconfigurator's own environment, and answers each line of input with a line of JSON.

The first answer is its prediction of a concurrency sweep. Each later one times a search. Its tables stay
loaded, but each search gets a new backend, since a backend remembers every point that it has worked out.
"""

import json
import sys
import time

from aiconfigurator.sdk import config, perf_database
from aiconfigurator.sdk.backends.factory import get_backend
from aiconfigurator.sdk.inference_session import InferenceSession
from aiconfigurator.sdk.models import get_model

SYSTEM, ENGINE, MODEL = "h200_sxm", "vllm", "Qwen/Qwen3-32B-FP8"
LENGTHS = {"isl": 1024, "osl": 256}


def sweep(session):
    for concurrency in 1, 2, 4, 8, 16, 32, 64, 128:
        asked = config.RuntimeConfig(batch_size=concurrency, **LENGTHS)
        found = session.run_agg(asked, ctx_tokens=LENGTHS["isl"]).get_result_dict()
        yield {"concurrency": concurrency, "ttft_ms": float(found["ttft"]), "tpot_ms": float(found["tpot"])}


def search(session):
    asked = config.RuntimeConfig(ttft=500, tpot=30, **LENGTHS)
    start = time.perf_counter()
    found = session.find_best_agg_result_under_constraints(asked, top_k=1, max_batch_size=512, ctx_stride=512)
    return {"seconds": time.perf_counter() - start, "batch_size": int(found.get_summary_df()["bs"].iloc[0])}


def main():
    answers, sys.stdout = sys.stdout, sys.stderr
    version = perf_database.get_latest_database_version(SYSTEM, ENGINE)
    tables = perf_database.get_database(SYSTEM, ENGINE, version)
    model = get_model(MODEL, config.ModelConfig(tp_size=1), ENGINE)
    for number, _ in enumerate(sys.stdin):
        session = InferenceSession(model, tables, get_backend(ENGINE))
        print(json.dumps(search(session) if number else list(sweep(session))), file=answers, flush=True)


if __name__ == "__main__":
    main()
