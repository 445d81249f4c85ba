"""Benchmark results, to profiles with measured curves."""

from collections.abc import Sequence
from contextlib import suppress

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks import startup_logs
from breakeven.readers.benchmarks.profiles import to_profiles
from breakeven.readers.benchmarks.run import BenchmarkRun, Runs, check_count
from breakeven.readers.benchmarks.sections import split_by_heading
from breakeven.readers.formats import Formats
from breakeven.readers.options import ProfileOptions
from breakeven.readers.reading import Reading, Skips, UnknownFormatError
from breakeven.readers.upload import Upload

_FORMATS = Formats[Upload[ProfileOptions], Runs](f"{__name__}.formats", "a benchmark result")


def read(uploads: Sequence[Upload[ProfileOptions]]) -> Reading:
    """One profile for each setup in the files, whatever their order and formats."""
    formats, skips = set[str](), Skips()
    runs: list[BenchmarkRun] = []
    logs: list[startup_logs.StartupLog] = []
    for upload in uploads:
        if found := _FORMATS.read(upload):
            format, entries = found
            formats.add(format)
            runs += _runs_of(upload, entries, skips)
            check_count(len(runs) + skips.count)
        elif startup_logs.is_startup_log(upload):
            logs.append(startup_logs.read(upload))
        else:
            skips.add(upload.where, _FORMATS.refusal(upload))
    if logs and not formats:
        raise InvalidError(
            f"{logs[0].where} is a start-up log: send it along with a benchmark of that server"
        )
    if not formats:
        raise UnknownFormatError(f"{uploads[0].where} {skips.listed()[0].reason}")
    if runs:
        runs = startup_logs.completed_runs(runs, logs)
    return to_profiles(runs, uploads[0].options, skips, "+".join(sorted(formats)))


def _runs_of(upload: Upload, entries: Runs, skips: Skips) -> list[BenchmarkRun]:
    """A file's runs, with whatever the text around them says of their setups."""
    for entry in entries:
        if not isinstance(entry, BenchmarkRun):
            skips.add(entry.where, entry.reason)
    runs = split_by_heading([entry for entry in entries if isinstance(entry, BenchmarkRun)], upload)
    if not upload.is_json and startup_logs.count_starts(upload) == 1:
        # One terminal ran both the server and the benchmark. The runs stand even if its start is cut short.
        with suppress(InvalidError):
            return startup_logs.completed_runs(runs, [startup_logs.read(upload)])
    return runs
