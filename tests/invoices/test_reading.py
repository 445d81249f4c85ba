import gzip
import json
import random
from collections import Counter
from datetime import date
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pytest

from breakeven.budget import Budget
from breakeven.catalog.deployment import InvoiceRows
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.invoices import allocation, files, read_export
from breakeven.readers.invoices.meters import metered
from breakeven.readers.invoices.sandbox import sandbox
from tests.invoices.exports import OURS, as_csv, as_parquet, google, row, unused, used, without

RULES = {"chat": InvoiceRows(tags=OURS), "code": InvoiceRows(tags={"fleet": "code"})}
ROWS = [
    row(1, "26.4", 24),
    row(1, "2.64E1", 24),
    row(2, "-1.5e-1", ChargeCategory="Credit"),
    row(2, "7", 24, Tags={"fleet": "chatter"}),
    row(3, "0.25", 1, Tags=None, SkuId="small", ResourceId="i-1"),
]


def read(*data, rules=RULES):
    with TemporaryDirectory(prefix="breakeven-") as folder:
        paths = [Path(folder, str(number)) for number in range(len(data))]
        for path, content in zip(paths, data, strict=True):
            path.write_bytes(content)
        return read_export(paths, rules, Budget())


def totals(export, meter=None):
    sums = Counter()
    for line in export.lines:
        if meter in (None, line.meter):
            sums[line.deployment] += line.cost
    return dict(sums)


def spelled(rows, old, new):
    return as_csv(rows).replace(old, new)


TYPED = {"EffectiveCost": "DECIMAL(38, 18)", "ConsumedQuantity": "DOUBLE", "ChargePeriodStart": "TIMESTAMP"}
SPELLINGS = {
    "csv": lambda: as_csv(ROWS),
    "gzip": lambda: gzip.compress(as_csv(ROWS)),
    "NULL": lambda: as_csv(ROWS, null="NULL", lineterminator="\n"),
    "quoted, with a byte order mark": lambda: b"\xef\xbb\xbf" + as_csv(ROWS, quoting=1),
    "semicolons": lambda: as_csv(ROWS, delimiter=";"),
    "decimal commas": lambda: as_csv(ROWS, delimiter=";").replace(b"26.4", b"26,4"),
    "a title and empty rows": lambda: b"November\r\n\r\n" + as_csv(ROWS) + b"\r\n" + b"," * 18 + b"\r\n",
    "mixed line ends": lambda: as_csv(ROWS).replace(b"\r\n", b"\n", 2),
    "lines of spaces": lambda: spelled(ROWS, b"\r\n", b"\r\n \t \r\n") + b"  ",
    "UTF-16": lambda: as_csv(ROWS).decode().encode("utf-16"),
    "titles in lower case": lambda: as_csv([{k.lower(): v for k, v in each.items()} for each in ROWS]),
    "no seconds": lambda: spelled(ROWS, b"T00:00:00.000Z", b"T00:00Z"),
    "no zone": lambda: spelled(ROWS, b"T00:00:00.000Z", b" 00:00:00"),
    "an offset": lambda: spelled(ROWS, b"T00:00:00.000Z", b"T02:00:00+02:00"),
    "a key in another case": lambda: spelled(ROWS, b"fleet", b"Fleet"),
    "an escape in a tag": lambda: spelled(ROWS, b'""chat""', rb'""\u0063hat""'),
    "parquet of text": lambda: as_parquet(ROWS),
    "parquet with a map": lambda: as_parquet(ROWS, Tags="MAP(VARCHAR, VARCHAR)", **TYPED),
    "parquet with a struct": lambda: as_parquet(ROWS, Tags="STRUCT(fleet VARCHAR)"),
    "parquet with zones": lambda: as_parquet(
        ROWS, BillingPeriodStart="TIMESTAMPTZ", ChargePeriodEnd="TIMESTAMP_NS", BillingAccountId="BIGINT"
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_matching_rows_are_summed_by_day_and_sku_in_every_spelling(spelling):
    export = read(SPELLINGS[spelling]())
    assert sorted((e.day.day, e.last_day.day, e.sku, e.meter, e.hours, e.cost) for e in export.lines) == [
        (1, 1, "gpu-box", "hours", 48, Decimal("52.8")),
        (2, 2, "gpu-box", "not_usage", 0, Decimal("-0.15")),
    ]
    assert [(e.sku, e.resource_id, e.cost) for e in export.unmatched] == [
        ("gpu-box", None, 7),
        ("small", "i-1", 0.25),
    ]
    assert (export.rows, export.currency, export.periods) == (5, "USD", [("123", date(2026, 11, 1))])


def test_a_row_must_carry_all_the_tags_and_a_key_with_no_value_is_true():
    rules = {
        "chat": InvoiceRows(tags={"env": "prod", "gpu": True}),
        "bare": InvoiceRows(tags={"Old": "true"}),
    }
    tags = [
        {"env": "prod", "gpu": True},
        {"env": "prod", "gpu": ""},
        {"env": "prod"},
        {"env": "Prod", "gpu": True},
    ]
    rows = [row(1, 2**n, Tags=each) for n, each in enumerate([*tags, {"old": None}, {"old": False}])]
    assert totals(read(as_csv(rows), rules=rules)) == {"chat": 3, "bare": 16}
    assert totals(read(as_parquet(rows, Tags="MAP(VARCHAR, VARCHAR)"), rules=rules)) == {
        "chat": 3,
        "bare": 16,
    }


@pytest.mark.parametrize("listed", [False, True], ids=["an object", "a list of keys and values"])
def test_other_tags_never_change_whose_a_row_is(listed):
    draw, rows, want = random.Random(2), [], 0
    texts = ["fleet", "chat", "Fleet", "fleet2", "a, b", "{", "}", ":", '"fleet": "chat"', "é", " "]
    for cost in range(1, 500):
        keys = {key.lower(): key for key in draw.sample(texts, 4)}.values()
        tags = {key: draw.choice([*texts, "chat", "chat", "chat"]) for key in keys}
        want += cost * ("chat" in (tags.get("fleet"), tags.get("Fleet")))
        document = [{"key": key, "value": value} for key, value in tags.items()] if listed else tags
        rows.append(row(1, cost, Tags=json.dumps(document, ensure_ascii=draw.random() < 0.5)))
    assert totals(read(as_csv(rows))) == {"chat": want}


def test_resources_match_in_any_letter_case():
    rules = RULES | {"vm": InvoiceRows(resource_ids=("/subscriptions/A/VM-1",))}
    rows = [row(1, 2**n, Tags=None, ResourceId=f"/subscriptions/a/vm-{n}") for n in (1, 10)]
    assert totals(read(as_csv([*rows, row(1, 5)]), rules=rules)) == {"vm": 2, "chat": 5}


@pytest.mark.parametrize(
    "text", ["'); DROP TABLE sums; --", 'a"b\\c', "(.*[", "$path", "Zürich 東京", "a b\n€"]
)
def test_tags_and_skus_stay_text(text):
    rows = [row(1, 3, Tags={text: text}, SkuId=text), row(1, 4, Tags={text: "other"})]
    for data in as_csv(rows), as_parquet(rows, Tags="MAP(VARCHAR, VARCHAR)"):
        [line] = read(data, rules={"odd": InvoiceRows(tags={text: text})}).lines
        assert (line.sku, line.cost) == (text, 3)


def test_google_clouds_labels_stand_for_tags_and_a_resources_own_label_wins():
    project = [{"Key": "fleet", "Value": "code"}]
    gpu = "Nvidia L4 GPU running in Americas"
    rows = [
        google(1, 1, 7200, gpu, x_ProjectLabels=project),
        google(1, 2, 3600, gpu, {}, x_ProjectLabels=project),
    ]
    labels = 'STRUCT("Key" VARCHAR, "Value" VARCHAR)[]'
    for data in as_csv(rows), as_parquet(rows, x_Labels=labels, x_ProjectLabels=labels):
        assert sorted((e.deployment, e.meter, e.is_compute, e.hours, e.cost) for e in read(data).lines) == [
            ("chat", "gpu_hours", True, 2, 1),
            ("code", "gpu_hours", True, 1, 2),
        ]


def test_the_hours_of_googles_month_that_fall_after_it_in_utc_stay_in_it():
    late = {"ChargePeriodStart": "2026-12-01 07:00:00 UTC", "ChargePeriodEnd": "2026-12-01 08:00:00 UTC"}
    [line] = read(as_csv([google(30, 1, 3600, "GPU", **late)])).lines
    assert line.day == line.last_day == date(2026, 11, 30)


@pytest.mark.parametrize(
    ("consumed", "priced", "meter", "hours"),
    [
        *(
            ((6, unit), (0, ""), "hours", 6)
            for unit in ("Hours", "Hrs", "hour", "1 Hour", "Units/Hour", "1/Hour")
        ),
        ((6, "10 Hours"), (0, ""), "hours", 60),
        ((60, "Hours"), (6, "10 Hours"), "hours", 60),
        ((0, ""), (6, "100 Hours"), "hours", 600),
        ((5400, "seconds"), (0, ""), "hours", 1.5),
        ((90, "Minutes"), (0, ""), "hours", 1.5),
        ((6, "GPU Per Hour"), (0, ""), "gpu_hours", 6),
        *(
            ((6, unit), (6, unit), "usage", 0)
            for unit in ("GB-Hours", "vCPU-Hours", "gibibyte hour", "Months")
        ),
    ],
)
def test_each_clouds_units_of_time_become_hours(consumed, priced, meter, hours):
    assert metered("", *((Decimal(amount), unit) for amount, unit in (consumed, priced))) == (meter, hours)


def test_an_unused_commitment_is_shared_by_the_cost_of_its_use_across_files():
    """Of plan-1, chat used 300, code 100 and others 100. Only code used plan-2, and nobody plan-3."""
    uses = [
        used(1, 300, 1),
        used(2, 100, 50, "PLAN-1", Tags={"fleet": "code"}),
        used(2, 100, 1, Tags=None),
        used(2, 1, 1, "plan-2", Tags={"fleet": "code"}),
        row(1, 999, 1),
        row(1, 0, ChargeCategory="Purchase", BilledCost=60_000, CommitmentDiscountId="plan-1"),
    ]
    azure = unused(7, 10, CommitmentDiscountStatus=None, ResourceId="Plan-1")
    export = read(
        as_csv(uses), as_csv([unused(5, 40), azure, unused(5, 7, "plan-2"), unused(5, 3, "plan-3")])
    )
    assert totals(export, "unused_commitment") == {"chat": 30, "code": 10 + 7}
    assert [(each.sku, each.cost) for each in export.unmatched] == [("gpu-box", 100), ("", 10 + 3)]


def test_each_month_shares_by_its_own_use_and_not_by_corrections_of_earlier_ones():
    late = used(9, 900, 1, ChargeClass="Correction", BillingPeriodStart="2026-12-01")
    rows = [used(1, 5, 1), unused(1, 2), late, used(1, 5, 1, month=12, Tags={"fleet": "code"})]
    export = read(as_csv([*rows, unused(1, 8, month=12)]))
    assert totals(export, "unused_commitment") == {"chat": 2, "code": 8}


def test_a_correction_of_an_unused_commitment_is_shared_by_the_use_in_the_month_that_it_corrects():
    late = unused(9, -6, ChargeClass="Correction", BillingPeriodStart="2026-12-01")
    rows = [used(1, 10, 1), used(1, 5, 1, Tags=None), used(1, 5, 1, month=12, Tags={"fleet": "code"}), late]
    assert totals(read(as_csv(rows)), "unused_commitment") == {"chat": -4}


@pytest.mark.parametrize("seed", range(5))
def test_each_deployments_total_is_that_of_a_plain_loop_in_fractions(seed):
    draw, rows = random.Random(seed), []
    want, use, idle = Counter(), {"a": Counter(), "b": Counter()}, Counter()
    for _ in range(400):
        cost = f"{draw.randrange(-(10**9), 10**11)}E-9"
        fleet, commitment, day = draw.choice(["chat", "code", "x"]), draw.choice("ab--"), draw.randint(1, 30)
        if commitment != "-" and draw.random() < 0.2:
            rows.append(unused(day, cost, commitment))
            idle[commitment] += Fraction(cost)
            continue
        tags = {"fleet": fleet, "name": str(draw.randrange(20))}
        rows.append(
            row(day, cost, 1, Tags=tags) if commitment == "-" else used(day, cost, 1, commitment, Tags=tags)
        )
        want[fleet] += Fraction(cost)
        use.get(commitment, Counter())[fleet] += Fraction(cost)
    for commitment, users in use.items():
        for fleet, cost in users.items():
            want[fleet] += idle[commitment] * cost / users.total()
    export = read(as_csv(rows[:150]), gzip.compress(as_csv(rows[150:300])), as_parquet(rows[300:]))
    got = totals(export) | {"x": sum(each.cost for each in export.unmatched)}
    assert all(abs(Fraction(got[fleet]) - want[fleet]) < 1e-12 for fleet in want)


def test_a_file_that_is_given_twice_counts_once():
    assert totals(read(as_csv(ROWS), as_csv(ROWS))) == {"chat": Decimal("52.65")}


def with_wrong_checksum(packed):
    return packed[:-6] + bytes([packed[-6] ^ 1]) + packed[-5:]


REFUSED = {
    "is not a FOCUS export": lambda: b"date,cost\n2026-11-01,5\n",
    "is not a FOCUS export: it has no header": lambda: b"",
    "is not a FOCUS export: it has no header with": lambda: as_parquet([{"date": "x", "cost": 5}]),
    "lacks EffectiveCost": lambda: as_csv([without(row(1, 1), "EffectiveCost")]),
    "lacks BillingCurrency, ChargePeriodEnd": lambda: as_parquet(
        [without(row(1, 1), "BillingCurrency", "ChargePeriodEnd")]
    ),
    "lacks CommitmentDiscountId": lambda: as_csv([without(row(1, 1), "CommitmentDiscountId")]),
    "lacks Tags": lambda: as_csv([without(row(1, 1), "Tags", "ResourceId")]),
    "mixes currencies, with EUR and USD": lambda: as_csv(
        [*ROWS, row(1, 1, BillingCurrency="EUR", Tags=None)]
    ),
    "'dollars' in BillingCurrency": lambda: as_csv([row(1, 1, BillingCurrency="dollars")]),
    "matches the deployments chat and vm": lambda: as_csv([row(1, 1, ResourceId="i-9")]),
    "'1,5' in EffectiveCost, in a row of the SKU 'gpu-box'": lambda: as_csv([row(1, "1,5")]),
    "'NaN' in EffectiveCost": lambda: as_csv([row(1, "NaN", Tags=None)]),
    "'1e308' in EffectiveCost": lambda: as_csv([row(1, "1e308"), row(1, "1e308")]),
    "may stand for thousands": lambda: as_csv([row(1, "14.256")], delimiter=";"),
    "as a spreadsheet rounds it": lambda: as_csv([row(1, 1, BillingAccountId="1.23457E+11")]),
    "an empty EffectiveCost": lambda: as_csv([row(1, None)]),
    "'many' in ConsumedQuantity": lambda: as_csv([row(1, 1, "many")]),
    "'11/01/26' in ChargePeriodStart": lambda: as_csv([row(1, 1, ChargePeriodStart="11/01/26")]),
    "'infinity' in ChargePeriodEnd": lambda: as_csv([row(1, 1, ChargePeriodEnd="infinity")]),
    "'November' in BillingPeriodStart": lambda: as_csv([row(1, 1, BillingPeriodStart="November", Tags=None)]),
    "an empty BillingAccountId": lambda: as_csv([row(1, 1, BillingAccountId=None)]),
    "Tags that are not a JSON object": lambda: as_csv([row(1, 1, Tags="fleet=chat")]),
    "a header and no rows": lambda: as_csv(ROWS).splitlines(keepends=True)[0],
    "fewer cells in line 6": lambda: as_csv(ROWS)[:-20],
    "more cells in line 2": lambda: spelled(ROWS, b"26.4", b"26,4"),
    "not in UTF-8 in line 6": lambda: gzip.compress(spelled(ROWS, b"small", b"sm\xe4ll")),
    "gzip data that is damaged or cut short": lambda: gzip.compress(as_csv(ROWS))[:-9],
    "gzip data that is damaged": lambda: with_wrong_checksum(gzip.compress(as_csv(ROWS))),
    "is damaged or cut short": lambda: as_parquet(ROWS)[:-9],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause_and_none_of_the_servers_paths(cause):
    with pytest.raises(InvalidError) as refusal:
        read(REFUSED[cause](), rules=RULES | {"vm": InvoiceRows(resource_ids=("i-9",))})
    assert cause in str(refusal.value)
    assert "breakeven-" not in str(refusal.value)


def test_a_refusal_names_the_file_among_several():
    with pytest.raises(InvalidError, match=r"^file 2 mixes currencies"):
        read(as_csv(ROWS), as_csv([row(1, 1, BillingCurrency="EUR")]))


@pytest.mark.parametrize("spelling", ["csv", "parquet with a map"])
def test_a_file_with_a_damaged_byte_is_read_or_refused_and_nothing_else(spelling):
    data, draw, refused = SPELLINGS[spelling](), random.Random(1), 0
    for _ in range(25):
        place = draw.randrange(len(data))
        try:
            read(data[:place] + draw.randbytes(1) + data[place + 1 :])
        except (InvalidError, TooLargeError):
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("module", "limit", "write"),
    [
        (files, "MAX_ROWS", as_parquet),
        (files, "MAX_UNPACKED_BYTES", lambda rows: gzip.compress(as_csv(rows))),
        (allocation, "MAX_SUMS", as_csv),
    ],
)
def test_an_export_past_a_limit_is_too_large(monkeypatch, module, limit, write):
    data = write(ROWS * 200)
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(TooLargeError):
        read(data)


def test_the_database_reaches_only_its_own_folder_and_cannot_be_unlocked(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "beside.txt").write_text("secret")
    with sandbox(tmp_path / "own", Budget()) as connection:
        with pytest.raises(duckdb.PermissionException):
            connection.execute(f"FROM read_text('{tmp_path}/beside.txt')")
        with pytest.raises(duckdb.InvalidInputException, match="locked"):
            connection.execute("SET autoload_known_extensions = true")


def test_a_query_stops_when_the_caller_leaves(tmp_path):
    budget = Budget()
    with sandbox(tmp_path, budget) as connection:
        budget.cancel()
        with pytest.raises(duckdb.InterruptException):
            connection.execute("SELECT sum(hash(range)) FROM range(10_000_000_000)").fetchall()
