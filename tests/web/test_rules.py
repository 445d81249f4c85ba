"""The pages' rules that need no form, all called in one tab."""

import json
import random

import pytest

from breakeven import shipped
from tests.web.browsing import Tab


@pytest.fixture(scope="module")
def call(site, browser):
    """Calls a module's function, or evaluates an expression over `module`."""
    tab = Tab(browser.new_context(base_url=site.url), site.url)
    tab.open("/report")

    def called(path, expression, *arguments):
        script = f"async args => {{ const module = await import('/static/{path}.js'); return {expression} }}"
        return tab.page.evaluate(script, list(arguments))

    yield called
    assert tab.faults == []


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("8,5", "money", 8.5),
        ("0,125", "money", 0.125),
        (" 20 % ", "percent", 0.2),
        ("7", "percent", 0.07),
        ("−10", "percent", -0.1),
        ("99,9%", "percentile", 99.9),
        ("7,000", "count", 7000),
        ("30,000", "money", 30_000),
        ("1.125", "money", 1.125),
        ("$3", "money", 3),
        ("US$1,250.50", "money", 1250.5),
        ("2k USD", "money", 2000),
        ("1,00,000", "count", 100_000),
        ("250,000.50", "money", 250_000.5),
        ("1.250.000,5", "money", 1_250_000.5),
        ("1 000 000", "count", 1_000_000),
        ("2.5M", "count", 2_500_000),
        ("1e3", "number", 1000),
    ],
)
def test_a_number_is_read_as_people_type_it(call, text, kind, value):
    assert call("question/numerals", "module.readNumber(...args)", text, kind, "USD") == {"value": value}


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        *[(text, "money", "This amount is in USD") for text in ["€2", "2 EUR", "CA$2"]],
        ("7.000", "count", "Is that 7000 or 7?"),
        *[(text, "money", "a number alone") for text in ["$", "20%", "1,2,3", "1 2", "1e999", "0x10", "k"]],
    ],
)
def test_a_doubtful_number_is_asked_about_and_never_guessed(call, text, kind, words):
    assert words in call("question/numerals", "module.readNumber(...args)", text, kind, "USD")["mistake"]


@pytest.mark.parametrize(
    ("text", "weights"),
    [("1,5 1,5", [1.5, 1.5]), ("1,5; 2", [1.5, 2]), ("1, 5, 2.5", [1, 5, 2.5]), ("1,5,2", [1, 5, 2])],
)
def test_commas_separate_weights_only_where_nothing_else_does(call, text, weights):
    assert call("question/numerals", "module.readNumbers(...args)", text) == {"value": weights}


def test_what_a_control_shows_reads_back_as_the_same_value(call):
    draw = random.Random(17)
    values = [float(f"{10 ** draw.uniform(-7, 12):.{draw.randint(1, 9)}g}") for _ in range(300)]
    for kind in "money", "percent":
        back = "args.map(value => module.readTyped(field, module.asTyped(field, value)).value)"
        assert call("question/fields", f"(field => {back})({{ kind: '{kind}' }})", *values) == values


def test_every_field_of_a_comparison_has_a_label(call):
    schemas = json.loads(shipped.CONTRACT.read_text())["components"]["schemas"]
    # Stamps, descriptions, and what only a file or the catalog gives.
    unlabelled = {
        "id",
        "version",
        "written_at",
        "written_by",
        "notes",
        "source",
        "source_date",
        "fit",
        "sha256",
    }
    unlabelled |= {"valid_from", "valid_to", "region", "sku", "gpu_name", "points", "model", "accelerator"}
    unlabelled |= {"drift", "timed_by", "compute_capability", "min_compute_capability"}
    unlabelled |= {"workload_overrides"}

    def paths(schema, path):
        if "$ref" in schema:
            yield from paths(schemas[schema["$ref"].split("/")[-1]], path)
        elif inner := schema.get("anyOf") or schema.get("oneOf") or ("items" in schema and [schema["items"]]):
            for each in inner:
                yield from paths(each, path)
        elif "properties" in schema:
            for key in schema["properties"].keys() - unlabelled:
                yield from paths(schema["properties"][key], f"{path}.{key}")
        elif schema.get("type") != "null":
            yield path

    fields = sorted(set(paths(schemas["ComparisonRequestInput"], "")) - {".workloads"})
    assert len(fields) > 100
    assert call("question/fields", "args.filter(path => !module.knownField(path))", *fields) == []


def test_each_name_gets_a_valid_id_of_its_own(call):
    names = [
        "Support chat, Q3",
        "Café",
        "Сравнение",
        "Сравнение 2",
        "客服 2027",
        "销售 2027",
        "2027",
        "!",
        "Own rack -10%",
        "Own rack +10%",
        "Own rack 10",
        "Own rack -10",
        "x" * 300,
    ]
    ids = call("calculator/saving", "args.map(module.idFor)", *names)

    assert ids[:2] == ["support-chat-q3", "cafe"]
    assert len(set(ids)) == len(names)
    assert all(call("api", "/^[a-z0-9][a-z0-9._-]{0,127}$/.test(args[0])", each) for each in ids)


def test_the_calculator_suggests_no_withdrawn_offer_and_the_smallest_of_equally_priced_servers(call):
    offer = {"model": "m@1", "currency": "USD", "input_per_million": 1}
    server = {"accelerator": "g@1", "billing": "on_demand", "currency": "USD"}
    lists = {
        "hosted-prices": [offer | {"id": day, "withdrawn_on": day} for day in ("2026-12-24", "2026-12-25")],
        "hardware-prices": [
            server | {"id": f"x{gpus}", "gpus": gpus, "price_per_hour": round(gpus * 5.29, 2)}
            for gpus in range(8, 0, -1)
        ],
    }
    catalog = "new module.Catalog(args[0], '2026-12-25')"
    assert call("calculator/catalog", f"{catalog}.suggestedHosts('m')", lists) == ["2026-12-25"]
    assert call("calculator/catalog", f"{catalog}.suggestedServer('g', 2)", lists) == "x2"
