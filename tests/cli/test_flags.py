"""What the flags send. The network is replaced, so that only the command line's own rules are tested."""

import json
import shlex

import httpx
import msgspec
import pytest

from breakeven.catalog.overrides import SloOverrides, WorkloadOverrides
from breakeven.catalog.requests import ComparisonRequest, RecommendationRequest
from breakeven.cli.client import Service
from breakeven.cli.commands.compare import compare
from breakeven.cli.commands.recommend import recommend
from breakeven.cli.flags import SLO, WORKLOAD
from breakeven.cli.printing import command_line
from tests.cli.invoking import LOAD, invoke

SPELLED = {"requests_per_s": 20, "input_tokens": 1000, "output_tokens": 100}
URL = "http://127.0.0.1"


@pytest.fixture
def sent(monkeypatch):
    bodies = []

    def answer(_, method, path, body):
        bodies.append(json.loads(msgspec.json.encode(body)))
        return httpx.Response(200, json={})

    def run(*arguments, request=None):
        from_file = ("--request", "-") if request else ()
        result = invoke(URL, *arguments, *from_file, "--json", input=json.dumps(request))
        assert result.exit_code == 0, result.output
        return bodies.pop()

    monkeypatch.setattr(Service, "send", answer)
    return run


def test_every_field_that_can_be_overridden_has_a_flag_with_help():
    assert {*WORKLOAD.fields, "slo"} == set(WorkloadOverrides.__struct_fields__)
    assert {*SLO.fields} == set(SloOverrides.__struct_fields__)
    assert all(text for _, text in (WORKLOAD | SLO).fields.values())


@pytest.mark.parametrize(
    ("command", "shape"), [(recommend, RecommendationRequest), (compare, ComparisonRequest)]
)
def test_every_flag_reaches_a_field_of_the_request(sent, command, shape):
    named = "--profile", "p", "--hardware", "h", "--workload", "w"
    if command is compare:
        named += "--hosted", "api", "--search", "m"
    plain = sent(command.name, *named)
    samples = {"percentile": 99, "as_of": "2026-01-01", "billing": "spot", "weight_precision": "fp8"}
    local = {"url", "key", "as_json", "details", "request", "save", "current_price"}
    for option in command.params:
        if option.name in local or option.opts[0] in named:
            continue
        value = samples.get(option.name) or getattr(option.type, "choices", [1])[-1]
        body = sent(command.name, *named, option.opts[0], *([] if option.is_flag else [value]))
        assert body != plain, option.name
        msgspec.convert(body, shape)


def test_flags_change_a_stored_workload_and_zero_is_a_change(sent):
    body = sent("recommend", "--workload", "chat", "--ttft-ms", 1500, "--output-tokens", 0)
    assert body == {"workload": "chat", "workload_overrides": {"output_tokens": 0, "slo": {"ttft_ms": 1500}}}


def test_a_whole_workload_is_added_to_a_comparisons_stored_ones(sent):
    body = sent("compare", "--workload", "chat", *LOAD, "--current-price", "api")
    assert body == {"workloads": ["chat", SPELLED | {"current_price": "api"}]}


def test_a_whole_workload_replaces_a_files_and_one_flag_changes_it(sent):
    request = {"workload": "chat", "workload_overrides": {"slo": {"tpot_ms": 9}}}
    assert sent("recommend", *LOAD, request={"workload": "chat"}) == {"workload": SPELLED}
    overrides = sent("recommend", "--ttft-ms", 7, request=request)["workload_overrides"]
    assert overrides == {"slo": {"tpot_ms": 9, "ttft_ms": 7}}


def test_named_and_found_fleets_get_the_same_terms(sent):
    flags = (
        "--search",
        "m",
        "--spare-servers",
        1,
        "--staff-per-month",
        9,
        "--provider",
        "a",
        "--provider",
        "b",
    )
    body = sent(
        "compare", *flags, request={"self_hosted": [{"profile": "p", "extra_costs": [{"name": "Rack"}]}]}
    )
    staff = {"name": "Staff", "per_month": 9}
    assert body["self_hosted"] == [
        {"profile": "p", "spare_servers": 1, "extra_costs": [{"name": "Rack"}, staff]}
    ]
    assert body["search"] == {
        "model": "m",
        "providers": ["a", "b"],
        "spare_servers": 1,
        "extra_costs": [staff],
    }


@pytest.mark.parametrize(
    "flags",
    [
        ("--hosted", "api", "--spare-replicas", 1),
        ("--search", "m", "--scaling", "serverless"),
        ("--search", "m", "--discount", 0.2),
        ("--hosted", "api", "--provider", "a"),
        ("--workload", "chat", "--current-price", "api"),
    ],
)
def test_a_flag_with_nothing_to_act_on_is_refused(flags):
    result = invoke(URL, "compare", *flags)
    assert result.exit_code == 2
    assert f"{flags[2]} goes with" in result.stderr


def test_a_long_command_is_folded_and_means_the_same(capsys):
    words = ["vllm", "serve", "a b; c", *(word for n in range(20) for word in (f"--flag-{n}", f"$value {n}"))]
    command_line("Run", shlex.join(words))
    printed = capsys.readouterr().out.partition("Run:\n")[2]
    assert max(map(len, printed.splitlines())) <= 100
    assert shlex.split(printed.replace("\\\n", "")) == words
