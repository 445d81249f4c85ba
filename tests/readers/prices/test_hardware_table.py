from decimal import Decimal

import pytest

from breakeven.cost.billing.prices import OnDemandHardware, OwnedHardware, ReservedHardware, SpotHardware
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.options import HardwarePriceOptions
from breakeven.readers.prices import price_list, read_hardware
from breakeven.readers.upload import Upload
from tests.readers.prices.reading import codes, figures, hardware, only
from tests.readers.saved_files import imported


@pytest.mark.parametrize(
    "table",
    [
        "gpu_name,gpus,price_per_hour\nH100 SXM,8,20",
        "GPU,GPUs,Price per GPU-hour\nH100 SXM,8,2.50",
        "GPU model,# GPUs,$/GPU/hr\nH100 SXM,8,$2.50",
        "GPU,GPU count,Hourly price per node (USD)\nH100 SXM,8,20",
        "GPU,GPUs,Price\nH100 SXM,8,$2.50/GPU/hr",
        "GPU,GPUs,Price,Unit\nH100 SXM,8,2.5,GPU-hour",
        "GPU,Price per server per day\n8x H100 SXM,480",
        "GPUs,Instance price/hr\n8 × H100 SXM,20",
        "GPU,Instance price/hr\nH100 SXM x8,20",
        "GPU,Instance price/hr\nH100-SXM:8,20",
        "SKU,GPUs,Price per server-hour\nH100-SXM-80G,8,20",
        "SKU,Price per server-hour\ngpu_8x_h100_sxm,20",
        "GPU,GPUs,Billing,Price per server per month\nH100 SXM,8,On Demand,14600",
        "GPU,GPUs,Price per GPU-hour,Price per server-hour\nH100 SXM,8,2.49,20",
        "GPU,GPUs,Server $/hour,Server $/month\nH100 SXM,8,20,14400",
        "Prices per GPU per hour\nGPU;GPUs;Price\nH100 SXM;8;2,50",
    ],
)
def test_every_spelling_of_a_unit_gives_the_hourly_price_of_the_server(table):
    server = only(hardware(table))
    assert type(server) is OnDemandHardware
    assert figures(server, "gpus", "price_per_hour", "accelerator") == ("8", "20", "h100-sxm")


@pytest.mark.parametrize(
    ("table", "option", "answer", "hourly"),
    [
        ("GPU,GPUs,Price per hour\nL4,4,2", "price_per", "gpu", 8),
        ("GPU,GPUs,Price per hour\nL4,4,2", "price_per", "server", 2),
        ("GPU,GPUs,Price per server\nL4,4,1460", "price_period", "month", 2),
        ("GPU,Price per server-hour\nL4,2", "gpus", 4, 2),
    ],
)
def test_what_the_header_does_not_tell_is_asked_for_by_name(table, option, answer, hourly):
    with pytest.raises(InvalidError, match="line 2") as refusal:
        hardware(table)
    assert refusal.value.field == option
    assert only(hardware(table, **{option: answer})).price_per_hour == hourly


@pytest.mark.parametrize(("eight", "hourly"), [(15.5, "15.5"), (1.9, "15.2")])
def test_prices_for_several_sizes_show_whether_they_are_per_gpu(eight, hourly):
    reading = hardware(f"GPU,GPUs,$/hr\nL4,1,2\nL4,8,{eight}")
    assert [str(server.price_per_hour) for server in reading.items] == ["2", hourly]
    assert codes(reading) == {"price_basis_inferred"}


def test_sizes_that_point_both_ways_show_nothing():
    with pytest.raises(InvalidError, match="price_per"):
        hardware("Provider,GPU,GPUs,$/hr\na,L4,1,2\na,L4,8,16\nb,L4,1,2\nb,L4,8,2")


def test_a_price_per_gpu_with_no_server_size_is_for_one_unless_gpus_says_more():
    table = "GPU,$/GPU-hr\nL4,2"
    assert (only(hardware(table)).gpus, codes(hardware(table))) == (1, {"server_size_assumed"})
    assert figures(only(hardware(table, gpus=4)), "gpus", "price_per_hour") == ("4", "8")


def test_each_column_of_a_wide_table_is_its_own_price():
    table = "Cloud,GPU,On-demand,Spot,1-yr reserved,3 years €/GPU-hr,Unit\nAcme,2x L4,4,1,3,2,€/GPU-hr"
    assert [figures(server, "id", "price_per_hour", "currency") for server in hardware(table).items] == [
        ("acme_l4-x2_on-demand", "8", "EUR"),
        ("acme_l4-x2_spot", "2", "EUR"),
        ("acme_l4-x2_reserved-12m", "6", "EUR"),
        ("acme_l4-x2_reserved-36m", "4", "EUR"),
    ]


@pytest.mark.parametrize(
    "table",
    [
        "gpu_name,gpus,billing,term_months,price_per_hour\nL4,2,reserved,24,10",
        "GPU,GPUs,Term (years),Price per server per year\nL4,2,2,87600",
        "GPU,GPUs,Term,Price per server per term\nL4,2,2 years,175200",
        "GPU,GPUs,Pricing,Monthly price per GPU\nL4,2,2-year reserved,3650",
        "GPU,GPUs,Commitment,Total contract value per server\nL4,2,24 mo,175200",
    ],
)
def test_a_term_makes_hardware_reserved_and_its_price_is_spread_over_the_hours(table):
    server = only(hardware(table))
    assert (type(server), server.term_months, server.price_per_hour) == (ReservedHardware, 24, 10)


def test_a_monthly_price_is_reserved_and_comes_back_to_the_cent():
    server = only(hardware("GPU,GPUs,Monthly price\nL4,1,999.99"))
    assert (type(server), round(server.price_per_hour * 730, 2)) == (ReservedHardware, Decimal("999.99"))


def test_ways_of_paying_upfront_are_separate_prices():
    table = "sku,gpus,term_months,upfront_price,price_per_hour\ns,2,12,,3\ns,2,12,9000,1.5\ns,2,12,20000,0"
    assert [figures(server, "id", "upfront_price", "price_per_hour") for server in hardware(table).items] == [
        ("s_reserved-12m", "0", "3"),
        ("s_reserved-12m-part-upfront", "9000", "1.5"),
        ("s_reserved-12m-upfront", "20000", "0"),
    ]


def test_spot_hardware_keeps_its_allowance():
    server = only(hardware("gpu,gpus,billing,price_per_hour,interruption_allowance\nL4,1,Preemptible,0.3,5%"))
    assert (type(server), server.interruption_allowance) == (SpotHardware, Decimal("0.05"))


def test_owned_hardware_has_its_full_cost():
    table = (
        "GPU,GPUs,Purchase price per server (EUR),Life (years),Resale value,Support per year,Power (W),PUE,"
        "Electricity (EUR/kWh),Cost of capital (%)\nH200,8,300000,5,30000,12000,10200,1.3,0.12,8"
    )
    assert only(hardware(table)) == OwnedHardware(
        id="h200-x8_owned",
        gpu_name="H200",
        accelerator="h200-sxm",
        gpus=8,
        currency="EUR",
        purchase_price=Decimal(300_000),
        life_months=60,
        resale_value=Decimal(30_000),
        support_per_month=Decimal(1000),
        power_kw=Decimal("10.2"),
        pue=Decimal("1.3"),
        energy_price_per_kwh=Decimal("0.12"),
        cost_of_capital_per_year=Decimal("0.08"),
    )


@pytest.mark.parametrize(("title", "cell"), [("Power (kW)", 1.5), ("power_kw", 1.5), ("Power", "1500 W")])
def test_power_is_in_kilowatts(title, cell):
    table = f"gpu,gpus,purchase_price,life_months,{title}\nL4,1,3000,36,{cell}"
    assert only(hardware(table)).power_kw == Decimal("1.5")


def test_rented_and_owned_rows_share_a_table():
    table = (
        "GPU,GPUs,Billing,Price,Unit,Term\nL4,2,on-demand,1,per GPU-hour,\n"
        "L4,2,reserved,730,per server-month,1 year\nL4,2,owned,$9k,per server,4 years"
    )
    on_demand, reserved, owned = hardware(table).items
    assert (on_demand.price_per_hour, reserved.price_per_hour) == (2, 1)
    assert (owned.purchase_price, owned.life_months) == (9000, 48)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("sku,gpus,price_per_hour\nBM.GPU.H100.8,1,10", "may be per GPU"),
        ("gpu,gpus,price_per_hour\n4x L4,2,1", "two different numbers"),
        ("gpu,gpus,price_per_hour\nL4,1,0", "unknown is not free"),
        ("gpu,gpus,price_per_hour\nL4,0,1", "no GPU"),
        ("gpu,gpus,price_per_hour\nL4,1.5,1", "whole number"),
        ("gpu,gpus,price_per_hour\nL4,1,2/month", "different units"),
        ("gpu,gpus,price_per_hour,billing\nL4,1,2,barter", "is none of"),
        ("gpu,gpus,price_per_hour,term\nL4,1,2,3", "months or years"),
        ("gpu,gpus,price_per_hour,upfront\nL4,1,2,500", "give the term"),
        ("gpu,gpus,List price/hr,Net price/hr\nL4,1,2,1", "different prices"),
        ("gpu,gpus,Price/GPU-hr,Upfront,term_months\nL4,2,1,500,12", "per GPU"),
        ("gpu,gpus,purchase_price\nL4,1,2000", "life_months"),
        ("gpu,gpus,purchase_price,life_months,Support\nL4,1,2000,36,100", "per month or per year"),
    ],
)
def test_a_doubtful_row_is_left_out_with_the_cause(table, reason):
    with pytest.raises(InvalidError, match=f"line 2: .*{reason}"):
        hardware(table)


def test_other_costs_are_not_taken_for_the_price_and_are_named():
    reading = hardware("GPU,GPUs,Storage $/month,GPU hours,$/hr\nL4,1,50,730,0.8")
    assert str(only(reading).price_per_hour) == "0.8"
    assert "'Storage $/month', 'GPU hours'" in reading.warnings[0].detail


def test_a_speed_is_not_a_price():
    with pytest.raises(InvalidError, match="no column for the price"):
        hardware("GPU,Tokens/s,Tokens per hour\n8x H100,900,3240000", price_per="server")


def test_the_accelerator_option_links_a_name_that_does_not_tell():
    table = "gpu,gpus,price_per_hour,currency\nH100,8,20,USD"
    assert (only(hardware(table)).accelerator, codes(hardware(table))) == (None, {"accelerator_not_linked"})
    assert only(hardware(table, accelerator="h100-nvl")).accelerator == "h100-nvl"


def test_too_many_prices_are_refused_also_over_several_files(monkeypatch):
    monkeypatch.setattr(price_list, "_MAX_PRICES", 10)
    files = ["sku,gpus,price_per_hour\n" + "".join(f"{name}{n},1,1\n" for n in range(6)) for name in "st"]
    assert len(imported("hardware-prices", files[0]).items) == 6
    with pytest.raises(TooLargeError, match="split the file"):
        imported("hardware-prices", *files)


def test_rows_with_no_price_count_towards_the_limit_too():
    upload = Upload(b"sku,gpus,price_per_hour\n" + b"s,1,0\n" * 11, HardwarePriceOptions())
    upload.allowances.price_figures.left = 10
    with pytest.raises(TooLargeError, match="split the file"):
        read_hardware([upload])


def test_a_price_that_rounds_to_zero_is_not_free():
    with pytest.raises(InvalidError, match="rounds to 0"):
        hardware("sku,gpus,price_per_hour\ns,1,1e-20")


@pytest.mark.parametrize(
    ("table", "currency"),
    [
        ('Config,Monthly price per server,Commitment\n8x H100,"$14,600",12 months', "USD"),
        ('GPU,Price per server,Term\n8x H100,"£14,600/month",12 months', "GBP"),
        ("GPU;Anzahl GPUs;Preis pro Server und Monat;Laufzeit\nH100;8;14.600 €;12 Monate", "EUR"),
        ("GPU;Nombre de GPU;Prix par GPU par heure;Engagement\nH100;8;2,50 €;1 an", "EUR"),
        ("GPU;GPUs;Price per node per month;Term\nH100;8;CHF 14'600.–;1 year", "CHF"),
    ],
)
def test_one_quote_reads_the_same_in_any_locale(table, currency):
    got = figures(only(hardware(table)), "gpus", "price_per_hour", "term_months", "currency")
    assert got == ("8", "20", "12", currency)


@pytest.mark.parametrize(
    ("name", "gpus", "gpu_name"),
    [
        ("2 L40S GPUs", 2, "L40S"),
        ("8 H100s (80 GB each)", 8, "H100 (80 GB each)"),
        ("Eight NVIDIA H100s", 8, "NVIDIA H100"),
        ("Dual RTX 4090", 2, "RTX 4090"),
        ("4x 4090", 4, "4090"),
        ("H100 SXM (8 GPUs)", 8, "H100 SXM"),
        ("8-GPU HGX H200", 8, "HGX H200"),
        ("A100 (x4)", 4, "A100"),
        ("H100, 4 GPUs", 4, "H100"),
        ("80 GB A100", 1, "80 GB A100"),
        ("A100 40/80 GB", 1, "A100 40/80 GB"),
        ("Gaudi 3 GPU", 1, "Gaudi 3 GPU"),
        ("4090 24GB", 1, "4090 24GB"),
    ],
)
def test_a_count_in_words_is_read_and_other_numbers_are_not_counts(name, gpus, gpu_name):
    server = only(hardware(f'GPU,Price\n"{name}",$2/hour', gpus=1, price_per="server"))
    assert (server.gpus, server.gpu_name) == (gpus, gpu_name)


@pytest.mark.parametrize(
    "name",
    ["1/2 L40S", "A100 (1/7)", "½ L4", "0.5x L4", "Half L4", "H100 MIG", "A100 3g.40gb", "25% of an A16"],
)
def test_a_share_of_a_gpu_is_no_gpu(name):
    with pytest.raises(InvalidError, match="fraction of a GPU"):
        hardware(f"GPU,Price\n{name},$2/hour", gpus=1)


@pytest.mark.parametrize(
    "table",
    [
        "GPU,GPUs,Price\nL4,1,$0.0005/s",
        "GPU,GPUs,Price\nL4,1,$0.03 / min",
        "GPU,GPUs,Price (USD/GPU-second)\nL4,1,0.0005",
        "GPU,GPUs,$/GPU-min\nL4,1,0.03",
        "GPU,GPUs,Per second\nL4,1,$0.0005",
        "GPU,GPUs,price_per_second,Billing\nL4,1,0.0005,Serverless",
        "GPU,GPUs,Price,Unit\nL4,1,$0.03,1 Minute",
        "GPU,GPUs,Price per hour,Billing\nL4,1,$1.80,per second",
        "Prices in USD per second\nGPU,GPUs,Price\nL4,1,0.0005",
    ],
)
def test_a_price_by_the_second_or_the_minute_is_an_hourly_one(table):
    server = only(hardware(table))
    assert (server.billing, str(server.price_per_hour)) == ("on_demand", "1.8")


def test_a_terms_price_labelled_as_hourly_is_warned_of_with_its_cure():
    table = "GPU,GPUs,Price (USD),Unit,Term\nL4,1,52560,{},3 Years"
    [warning] = hardware(table.format("1 Hour")).warnings
    assert (warning.code, "2.00 an hour" in warning.detail) == ("unusual_price", True)
    assert only(hardware(table.format("term"))).price_per_hour == 2
