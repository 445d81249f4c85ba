"""The JSON Lines that `breakeven measure` writes as it goes: each line has one run's setup and its point.

The last line may repeat the first load. It gives the `drift` between the two, and is no point of the profile.
"""

from functools import partial

from breakeven.capacity.profile import MAX_DRIFT, Point, PointPercentiles
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, each_run, json_records
from breakeven.readers.files.documents import as_value
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload


def read(upload: Upload) -> Runs:
    records = json_records(upload, lambda record: "breakeven_measure" in record)
    drifts = {where: drift for where, record in records if (drift := record.number("drift")) is not None}
    drift = min(MAX_DRIFT, max([0, *drifts.values()]))
    return each_run((each for each in records if each[0] not in drifts), partial(_run, drift=drift))


def _run(where: str, record: Fields, drift: float) -> BenchmarkRun:
    point = as_value(record.object("point").values, Point)
    percentiles = point.percentiles or PointPercentiles()
    return BenchmarkRun(
        where=where,
        setup=BenchmarkSetup(
            model=record.text("model"),
            gpus=record.integer("gpus"),
            engine=record.text("engine"),
            prefix_caching=record.flag("prefix_caching"),
        ),
        tails={
            name: times.known
            for name in percentiles.__struct_fields__
            if (times := getattr(percentiles, name))
        },
        drift=drift,
        completed=point.request_count,
        failed=record.number("failed") or 0,
        **{name: getattr(point, name) for name in point.__struct_fields__ if name != "percentiles"},
    )


FORMAT = Format("breakeven-measure", "the file of `breakeven measure`", read)
