from datetime import date

import msgspec
import pytest

from breakeven.budget import Budget
from breakeven.capacity.profile import Profile
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.cost.billing.prices import Hardware
from breakeven.cost.fleets.hardware import check_hardware, hardware_warnings
from breakeven.errors import InvalidError
from breakeven.planning.recommend import SizingQuestion, estimate
from tests.cost.cases import PROFILE, SERVER, ask, codes, load, ours, question

OWNED = {"billing": "owned", "gpus": 1, "purchase_price": 21_900, "life_months": 30}
OWNED |= {"power_kw": 1, "idle_power_share": 0.2, "energy_price_per_kwh": 0.5}


def priced(workload, replicas, hardware):
    """At this utilization a replica safely serves one request a second, and it can serve four."""
    asked = question(workload, self_hosted=[ours(hardware=hardware)])
    [option], [workload] = asked.self_hosted, asked.workloads
    sizing = SizingQuestion(
        profile=option.profile,
        workload=workload,
        hardware=option.hardware,
        as_of=asked.as_of,
        constraints=Constraints(max_utilization=0.25),
    )
    return estimate(sizing, 1, replicas, Budget())


def test_requests_pay_for_whole_servers_at_the_mean_load():
    price = priced(load(2, peak_factor=3), 3, SERVER | {"gpus": 2, "price_per_hour": 9})
    assert (price.servers, price.cost_per_1k_requests) == (2, 2.5)
    assert float(price.cost_per_1k_requests_at_capacity) == pytest.approx(13.5 / (12 * 3.6))
    assert price.idle_gpus == 1


@pytest.mark.parametrize(("rate", "kw"), [(1, 1.2), (3, 2), (9, 2)])
def test_power_rises_to_the_safe_load_and_no_further(rate, kw):
    """Each of the two servers depreciates by 1 an hour. They cannot keep up with 9 requests a second."""
    price = priced(load(rate), 2, OWNED)
    assert float(price.monthly_cost) == pytest.approx((2 + 0.5 * kw) * 730)
    assert float(price.cost_per_1k_requests_at_capacity) == pytest.approx(3 / (8 * 3.6))


def test_a_fleet_has_the_price_that_a_comparison_gives_it():
    workload = load(2.3, hourly_shape=[1, 2] * 12, peak_factor=1.2)
    [option] = ask(workload, self_hosted=[ours(hardware=OWNED)]).options
    assert priced(workload, option.replicas, OWNED).cost_per_1k_requests == option.cost_per_1k_requests


@pytest.mark.parametrize(("billing", "paid_hours"), [("on_demand", 9), ("reserved", 730)])
def test_a_job_pays_for_its_hours_unless_the_servers_are_kept(billing, paid_hours):
    job = {"input_tokens": 600, "output_tokens": 50, "total_requests": 3 * 9 * 3600, "deadline_hours": 10}
    price = priced(job, 3, SERVER | {"billing": billing})
    assert (price.job_hours, price.monthly_cost) == (9, 3 * 2 * paid_hours)


def warnings(measured, priced):
    profile = msgspec.convert(PROFILE | {"accelerator": measured}, Profile)
    hardware = msgspec.convert(SERVER | {"accelerator": priced}, Hardware)
    check_hardware(profile, hardware)
    return codes(hardware_warnings(profile, hardware, date.min))


def gpu(memory_gib=80, **more):
    return {"memory_gib": memory_gib} | more


@pytest.mark.parametrize(
    ("measured", "priced", "known"),
    [
        (gpu(id="a", version=1), gpu(79, id="a", version=2), True),
        (gpu(id="a"), "a@2", True),
        (gpu(name="Card"), gpu(76, name="card"), True),
        (gpu(), gpu(), True),
        (gpu(id="a"), gpu(), False),
        (None, gpu(id="a"), False),
        (gpu(id="a"), None, False),
    ],
)
def test_an_accelerator_that_cannot_be_checked_is_a_warning(measured, priced, known):
    assert warnings(measured, priced) == (set() if known else {"accelerator_unknown"})


@pytest.mark.parametrize(
    ("measured", "priced"),
    [
        (gpu(id="a"), gpu(id="b")),
        (gpu(), gpu(141)),
        (gpu(bandwidth_gb_per_s=2000), gpu(bandwidth_gb_per_s=3350)),
    ],
)
def test_another_accelerator_is_refused(measured, priced):
    with pytest.raises(InvalidError, match=r"hardware\.accelerator"):
        warnings(measured, priced)
