"""The JSON Lines that `breakeven measure` writes as it goes: each line has one run's setup and its point."""

from breakeven.capacity.profile import Point, PointPercentiles
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, json_runs
from breakeven.readers.files.documents import as_value
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload


def read(upload: Upload) -> Runs:
    return json_runs(upload, lambda record: "breakeven_measure" in record, _run)


def _run(where: str, record: Fields) -> BenchmarkRun:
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
        completed=point.request_count,
        failed=record.number("failed") or 0,
        **{name: getattr(point, name) for name in point.__struct_fields__ if name != "percentiles"},
    )


FORMAT = Format("breakeven-measure", "the file of `breakeven measure`", read)
