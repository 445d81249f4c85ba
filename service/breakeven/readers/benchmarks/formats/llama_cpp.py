"""`llama-batched-bench`: its Markdown table or its JSON Lines, alone or inside a log or a page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice

from msgspec.structs import replace

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.benchmarks.run import (
    MAX_RUNS,
    BenchmarkRun,
    BenchmarkSetup,
    Runs,
    each_run,
    json_records,
)
from breakeven.readers.files import documents
from breakeven.readers.files.fields import Fields
from breakeven.readers.files.header import Header
from breakeven.readers.files.sheets import Grid, RowBlock
from breakeven.readers.files.table import Row
from breakeven.readers.formats import Format, Precedence
from breakeven.readers.upload import Upload

_SETUP = BenchmarkSetup(engine="llama.cpp", batching="static")
_COLUMNS = {"pp": "PP", "tg": "TG", "pl": "B", "t_pp": "T_PP s", "speed_pp": "S_PP t/s", "t_tg": "T_TG s"}
_JSON_LINE = re.compile(r'\{"n_kv_max": [^\n]*')
_MODEL = re.compile(r"^#{1,6} +(\S[^\n]*)|(?:tensors from|loading model|-m|--model) '?(\S{1,500}\.gguf)")
_PIPED_HEADER = re.compile(rb"\| {0,20}T_PP", re.IGNORECASE)
_MAX_LOG_BYTES = 2 * 2**20
_SHARED_BELOW = 0.6  # of the batch's prompt tokens; one shared prompt is at most half of them
_SPEED_SETTINGS = ("n_batch", "n_ubatch", "flash_attn", "n_gpu_layers", "n_threads")
_SWITCH = re.compile(rf"\b(is_pp_shared|is_tg_separate|{'|'.join(_SPEED_SETTINGS)}) = (-?[0-9]{{1,9}})")


def read(upload: Upload) -> Runs:
    if b'{"n_kv_max": ' in upload.utf8:
        records = list(islice(_json_lines(upload), MAX_RUNS + 1))
    else:
        records = json_records(upload, lambda batch: all(key in batch for key in _COLUMNS))
    if records:
        tables = {where: (n, _settings(batch.values)) for n, (where, batch) in enumerate(records)}
        return _split_setups(each_run(records, _run), tables)
    rows = list(islice(_rows(upload), MAX_RUNS + 1))
    tables = {where: (row.table.header_line, _settings(context)) for where, (row, context) in rows}
    return _split_setups(each_run(rows, _from_row), tables)


def _settings(stated: Mapping[str, object]) -> str:
    return " ".join(f"{name}={stated[name]}" for name in _SPEED_SETTINGS if name in stated)


def _json_lines(upload: Upload) -> Iterator[tuple[str, Fields]]:
    """Pick the JSON records out from among the tool's log lines."""
    line, counted = 1, 0
    for found in _JSON_LINE.finditer(upload.text):
        line, counted = line + upload.text.count("\n", counted, found.start()), found.start()
        where = f"{upload.prefix}line {line}"
        record, brace, _ = found[0].partition("}")
        if not brace or "{" in record[1:]:
            raise InvalidError(f"{where}: the JSON is damaged or cut short")
        yield where, Fields(documents.parse(record + brace, f"{where}, record ", exact=False)[0].value)


def _is_header(header: Header) -> bool:
    return all(map(header.has, _COLUMNS.values()))


def _sheets(upload: Upload) -> list[Grid]:
    """A log is split at bars, though its other lines hold more commas, and quotes that never close."""
    if not _PIPED_HEADER.search(upload.utf8):
        sheets = [table.sheet for table in upload.tables(_is_header)]
    else:
        sheets = [Grid(upload.prefix, "|", [RowBlock(text=upload.text, delimiter="|")].__iter__)]
    if sheets and len(upload.utf8) > _MAX_LOG_BYTES:
        raise TooLargeError(f"{upload.where} is over {_MAX_LOG_BYTES >> 20} MiB: send only its tables")
    return sheets


def _rows(upload: Upload) -> Iterator[tuple[str, tuple[Row, dict[str, object]]]]:
    """The rows of every table, each with the model and the switches that were last named above it."""
    for sheet in _sheets(upload):
        table, context = None, dict[str, object]()
        for line, cells in sheet.rows():
            text = " ".join(cells).strip()
            if "t_pp" in text.lower() and _is_header(Header(cells)):
                table = upload.table_under(sheet, (line, cells))
            elif table and re.match(r"\d[\d.,]* +\d", text):
                yield sheet.where(line), (Row(table, line, cells), context)
            elif model := _MODEL.search(text[:1000]):
                table, context = None, {"model": model[1] or model[2]}
            elif switches := _SWITCH.findall(text):
                context = context | dict(switches)


def _from_row(where: str, entry: tuple[Row, dict[str, object]]) -> BenchmarkRun:
    row, context = entry
    header = row.table.header
    if len(row.cells) < header.width - 1:
        raise InvalidError("the row is cut short")
    figures = {key: row.number(header.find(title), whole=len(title) < 3) for key, title in _COLUMNS.items()}
    return _run(where, Fields(context | figures))


def _run(where: str, batch: Fields) -> BenchmarkRun:
    """All `pl` prompts are read in `t_pp` seconds, and then `tg` steps take `t_tg` seconds."""
    prompt, steps, size, prefill_s, decode_s = map(batch.required, ("pp", "tg", "pl", "t_pp", "t_tg"))
    # A pasted table may lack the switch, but its prefill speed then counts one prompt for the batch.
    shared = (
        batch.flag("is_pp_shared")
        or 0 < batch.required("speed_pp") * prefill_s < _SHARED_BELOW * size * prompt
    )
    if size > 1 and shared:
        raise InvalidError("the batch shared one prompt, which hides its prefill: run without -pps")
    if size > 1 and batch.flag("is_tg_separate"):
        raise InvalidError("the sequences were decoded one by one, not as a batch: run without -tgs")
    if not (steps and decode_s):
        raise InvalidError("generated no tokens")
    return BenchmarkRun(
        where=where,
        setup=replace(_SETUP, model=batch.text("model")),
        input_tokens=prompt,
        output_tokens=steps,
        concurrency=size,
        request_count=size,
        input_tokens_cv=0,
        output_tokens_cv=0,
        latency_ms=1000 * (prefill_s + decode_s),
        ttft_ms=1000 * prefill_s,
        tpot_ms=1000 * decode_s / steps,
        output_tokens_per_s=size * steps / (prefill_s + decode_s),
    )


@dataclass
class _Invocations:
    """Consecutive tables that seem to be of one setup."""

    settings: str
    latencies: dict[tuple[object, ...], float | None]


def _split_setups(runs: Runs, tables: Mapping[str, tuple[int, str]]) -> Runs:
    """Number a model's setups. `tables` gives, for a run's place, the line and the settings of its table.

    A table starts a new setup if it was run with other settings, or has new figures for a shape: one
    invocation measures a shape once. In JSON Lines, each run counts as a table.
    """
    setups: dict[BenchmarkSetup, list[_Invocations]] = defaultdict(list)
    result: Runs = [run for run in runs if not isinstance(run, BenchmarkRun)]
    measured = (run for run in runs if isinstance(run, BenchmarkRun))
    for _, grouped in groupby(measured, lambda run: (run.setup, tables[run.where])):
        rows = list(grouped)
        has_repeats = len(set(map(_shape, rows))) < len(rows)  # tables pasted under one header
        for table in [[run] for run in rows] if has_repeats else [rows]:
            so_far, (_, settings) = setups[table[0].setup], tables[table[0].where]
            latencies = {_shape(run): run.latency_ms for run in table}
            if not (so_far and _continues(so_far[-1], settings, latencies)):
                so_far.append(_Invocations(settings, {}))
            so_far[-1].latencies |= latencies
            variant = f"table {len(so_far)}" if len(so_far) > 1 else None
            result += (replace(run, setup=replace(run.setup, variant=variant)) for run in table)
    return result


def _continues(
    last: _Invocations, settings: str, latencies: Mapping[tuple[object, ...], float | None]
) -> bool:
    has_same_settings = last.settings == settings or not (last.settings and settings)
    return has_same_settings and all(last.latencies.get(shape, ms) == ms for shape, ms in latencies.items())


def _shape(run: BenchmarkRun) -> tuple[object, ...]:
    return run.input_tokens, run.output_tokens, run.concurrency


FORMAT = Format("llama-cpp", "the output of llama-batched-bench", read, Precedence.CONSOLE_LOG)
