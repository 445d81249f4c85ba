import importlib
import subprocess
import sys
from pathlib import Path

from breakeven import shipped


def test_a_generated_client_makes_a_recommendation_and_a_comparison(api, tmp_path, monkeypatch):
    (tmp_path / "config.yml").write_text("post_hooks: []\n")
    generator = Path(sys.executable).with_name("openapi-python-client")
    arguments = ["generate", "--path", shipped.CONTRACT, "--meta", "none", "--config", "config.yml"]
    run = subprocess.run(
        [generator, *arguments, "--output-path", "generated"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    computing = {file.stem for file in (tmp_path / "generated/api/computing").iterdir()}
    assert {"compute_curve", "compute_estimate", "compute_simulation"} <= computing
    assert "Unable to process schema" not in run.stdout + run.stderr

    monkeypatch.syspath_prepend(tmp_path)
    client = importlib.import_module("generated").Client(base_url=api.url, raise_on_unexpected_status=True)
    models = importlib.import_module("generated.models")
    recommend = importlib.import_module("generated.api.computing.compute_recommendation").sync
    compare = importlib.import_module("generated.api.computing.compute_comparison").sync

    # Ten slots of 100 steps of 10 ms serve 10 requests a second, or 9 with headroom: 20 need three replicas.
    curve = models.StepModelCurveInput(type_=models.StepModelCurveInputType.STEP_MODEL, base_ms=10)
    profile = models.ProfileRecordInput(curve=curve, max_batch_size=10)
    load = models.WorkloadInput(requests_per_s=20, input_tokens=1000, output_tokens=100)
    best = recommend(client=client, body=models.RecommendationRequestInput(profile=profile, workload=load))
    assert (best.recommended.batch_size, best.recommended.replicas) == (10, 3)

    billing = models.OnDemandHardwareInputBilling.ON_DEMAND
    server = models.OnDemandHardwareInput(billing=billing, gpus=1, price_per_hour=2)
    price = models.HostedPriceInput(input_per_million=1, output_per_million=0)
    request = models.ComparisonRequestInput(
        workloads=[load],
        self_hosted=[models.SelfHostedChoiceInput(name="ours", profile=profile, hardware=server)],
        hosted=[models.HostedChoiceInput(name="api", price=price)],
    )
    answer = compare(client=client, body=request)
    assert {option.name: option.monthly_cost for option in answer.options} == {"ours": 4380, "api": 52_560}
    assert answer.cheapest == "ours"
