"""Which stored price a row is, and what of that price it changes."""

import csv
import io
import json
from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from breakeven.catalog.names import model_id
from breakeven.catalog.starter import starter_records
from breakeven.errors import InvalidError
from breakeven.schemas import encode
from tests.readers.prices.reading import codes, figures, hardware, hosted, only

RATES = "provider,provider_model,input_per_million,output_per_million"
SERVERS = "Provider,GPU,GPUs,Price per hour (USD/server)"


def ids(reading):
    return [price.id for price in reading.items]


def updated(stored, reading):
    price = only(reading)
    return price.completed_from(stored, reading.stated_fields(price))


def test_a_tables_own_ids_are_kept_and_a_blank_one_is_derived():
    table = f"id,version,{RATES},currency\nTeam-A,3,Acme,m,1,2,USD\nteam-b,1,Acme,m,3,4,USD\n,,Acme,m,5,6,USD"
    assert (ids(hosted(table)), codes(hosted(table))) == (["team-a", "team-b", "acme_m"], set())
    assert ids(hardware(f"ID,{SERVERS}\nquote-7,Acme,L4,1,2")) == ["quote-7"]


def test_row_numbers_are_not_ids():
    reading = hardware(f"ID,{SERVERS}\n1,Acme,L4,1,2\n2,Acme,L4,2,4")
    assert (ids(reading), codes(reading)) == (
        ["acme_l4-x1_on-demand", "acme_l4-x2_on-demand"],
        {"columns_not_read"},
    )


def test_one_id_cannot_hold_two_prices():
    with pytest.raises(InvalidError, match="one id and several prices"):
        hardware("id,GPU,GPUs,On-demand $/hr,Spot $/hr\nq,L4,1,2,1")


def test_a_tier_joins_the_row_with_its_id():
    rows = "a,Acme,m,1,2,\nb,Acme,m,3,4,\nb,Acme,m,6,8,1000"
    assert [len(price.tiers) for price in hosted(f"id,{RATES},above\n{rows}").items] == [0, 1]


def test_only_the_products_that_would_share_an_id_get_longer_ones():
    named = hardware(f"{SERVERS},Name\nAcme,L4,1,1,small\nAcme,L4,1,2,large\nAcme,A30,1,3,other")
    assert ids(named) == ["acme_l4-x1_on-demand_small", "acme_l4-x1_on-demand_large", "acme_a30-x1_on-demand"]
    sized = hardware(f"{SERVERS},SKU\nAcme,L4,1,1,metal\nAcme,L4,2,2,metal")
    assert ids(sized) == ["acme_metal_on-demand_x1", "acme_metal_on-demand_x2"]


def test_a_name_that_changes_with_the_date_stays_on_one_timeline():
    reading = hosted(f"{RATES},name,date\nAcme,m,1,2,Spring,2026-03-01\nAcme,m,2,3,Autumn,2026-09-01")
    assert ids(reading) == ["acme_m", "acme_m"]


def test_a_file_changes_what_it_states_and_keeps_the_rest():
    stored = only(hosted(f"{RATES},batch_discount,currency,notes,source\nAcme,m,1,2,0.5,EUR,ours,a quote"))
    assert updated(stored, hosted(f"{RATES}\nAcme,m,1,2")) == stored
    dearer = updated(stored, hosted(f"{RATES},batch_discount\nAcme,m,3,2,"))
    assert dearer == replace(stored, input_per_million=Decimal(3), source=None)
    assert updated(stored, hosted(f"{RATES},batch_discount\nAcme,m,1,2,0")).batch_discount is None


def test_no_amount_is_carried_into_another_currency():
    stored = only(hosted(f"{RATES},cache_read_per_million,currency,notes\nAcme,m,1,2,0.5,EUR,ours"))
    price = updated(stored, hosted(f"{RATES},currency\nAcme,m,1,2,USD"))
    assert figures(price, "currency", "cache_read_per_million", "notes") == ("USD", None, "ours")


def test_no_amount_is_carried_into_another_kind_of_billing():
    stored = only(hardware(f"id,{SERVERS},Term,Upfront (USD/server)\nq,Acme,L4,1,1,1 year,900"))
    assert updated(stored, hardware(f"id,{SERVERS}\nq,Acme,L4,1,2")).billing == "on_demand"


def test_a_new_entry_does_not_end_before_it_starts():
    stored = only(hosted(f"{RATES},valid_to\nAcme,m,1,2,2999-01-01"))
    ends = [
        updated(stored, hosted(f"{RATES},date\nAcme,m,3,4,{year}-01-01")).valid_to for year in (2998, 2999)
    ]
    assert ends == [date(2999, 1, 1), None]


def test_a_model_that_gains_an_output_price_may_write():
    stored = only(hosted(f"{RATES}\nAcme,embed,1,"))
    assert stored.max_output_tokens == 0
    assert updated(stored, hosted(f"{RATES}\nAcme,embed,1,2")).max_output_tokens is None


@pytest.mark.parametrize(("collection", "read"), [("hosted-prices", hosted), ("hardware-prices", hardware)])
def test_the_starter_prices_come_back_from_a_table_of_their_fields(collection, read):
    prices = starter_records()[collection]
    records = json.loads(encode(prices))
    table = io.StringIO()
    writer = csv.DictWriter(table, list(dict.fromkeys(field for record in records for field in record)))
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in record.items()})
    reading = read(table.getvalue())
    # Where the cell is empty, the reader links by name an offer that the starter set leaves unlinked.
    linked = {
        replace(price, model=model_id(price.provider_model)) if collection == "hosted-prices" else price
        for price in prices
    }
    assert (set(reading.items), reading.warnings) == (linked, ())
