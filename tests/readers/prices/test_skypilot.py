import pytest

from breakeven.cost.prices import OnDemandHardware, SpotHardware
from breakeven.errors import InvalidError
from tests.readers.prices.reading import figures, hardware

HEADER = "Region,SpotPrice,InstanceType,AcceleratorCount,AcceleratorName,Price,AvailabilityZone\n"


def test_a_row_gives_an_on_demand_and_a_spot_price_for_the_whole_instance():
    on_demand, spot = hardware(HEADER + "north,9.5,big-sxm,8.0,H100,24.00,\n", provider="Acme").items
    assert (type(on_demand), type(spot)) == (OnDemandHardware, SpotHardware)
    assert (on_demand.id, spot.id) == ("acme_big-sxm_on-demand_north", "acme_big-sxm_spot_north")
    assert figures(on_demand, "gpus", "price_per_hour", "accelerator", "valid_from") == (
        "8",
        "24",
        "h100-sxm",
        None,
    )
    assert str(spot.price_per_hour) == "9.5"


def test_the_provider_and_a_bare_h100_are_not_guessed():
    [server] = hardware(HEADER + "north,,big,8,H100,24,\n").items
    assert (server.provider, server.accelerator, server.gpu_name) == (None, None, "H100")


def test_a_region_costs_what_its_dearest_zone_does():
    on_demand, spot = hardware(HEADER + "north,1.5,one,1,L4,2,north-a\nnorth,1.75,one,1,L4,2,north-b\n").items
    assert figures(on_demand, "price_per_hour", "notes") == ("2", None)
    assert str(spot.price_per_hour) == "1.75"
    assert "1.5" in spot.notes


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("north,,cpu,,,0.1,", "no GPU"),
        ("north,,cpu,0,,0.1,", "no GPU"),
        ("north,,slice,0.25,L4,0.2,", "fraction"),
        ("north,0.0,sold-out,1,L4,,", "no price"),
        ("north,0.2,,1,L4,0.5,north-a", "without the machine"),
        ("north,,one,1,L4,€2,", "not in USD"),
    ],
)
def test_a_row_that_prices_no_whole_gpu_server_is_left_out(row, reason):
    with pytest.raises(InvalidError, match=f"line 2: .*{reason}"):
        hardware(HEADER + row)
