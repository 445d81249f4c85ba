"""Sums the rows of one export file in DuckDB, so that Python sees thousands of sums and not millions of rows.

The file is read once. A row is a candidate if its tags hold one of the deployments' words, or if its resource
is listed. Candidates are summed by day, SKU, wanted tags and resource, and all other rows by SKU alone. Each
distinct set of tags is then matched in Python, and the sums are added up again by deployment.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

import duckdb
import msgspec

from breakeven.readers.invoices.files import TAG_COLUMNS, ExportFile
from breakeven.readers.invoices.matching import Matcher

EITHER_MARK = "-?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""A number such as 1.234, which is about a thousand or about one."""

_ROWS_PER_FETCH = 10_000
_LONGEST_TEXT = 500


class Charges(NamedTuple):
    """The sum of the rows that agree in all of the fields before `rows`. A null text is empty."""

    deployment: str | None
    account: str
    currency: str
    category: str
    service: str
    sku: str
    """AWS and Azure give some rows no SKU. Their description then stands for it."""
    consumed_unit: str
    pricing_unit: str
    commitment: str
    period_start: date | None
    is_unused: bool
    is_correction: bool
    day: date | None
    """It is found only for a deployment's rows, corrections and unused commitments."""
    last_day: date | None
    rows: int
    earliest_start: date | None
    latest_start: date | None
    """The days on which the first and the last of the rows began. They are found for every row."""
    description: str
    costliest_resource: str
    cost: float
    consumed: float
    priced: float
    fault: str | None
    """A column and a value in it that cannot be read, with a colon between them."""


def scan(connection: duckdb.DuckDBPyConnection, file: ExportFile, matcher: Matcher) -> Iterator[Charges]:
    words, keys = _any_of(matcher.words), _any_of(matcher.keys)
    parameters = {
        "path": str(file.path),
        # JSON may spell any letter as an escape, so tags with a backslash are candidates too.
        "words": rf"(?i){words}|\\",
        "pair": rf'(?i)"(?:{keys})"\s*:\s*(?:"[^"]*"|[^\s,}}]+)',
        "entry": rf'(?i)\{{(?:"[^"]*"|[^"{{}}])*"(?:{keys})"(?:"[^"]*"|[^"{{}}])*\}}',
        "resources": msgspec.json.encode(matcher.resources).decode(),
    }
    query = f"CREATE OR REPLACE TABLE sums AS {_first_sums(file, matcher)}"
    connection.execute(query, {name: value for name, value in parameters.items() if f"${name}" in query})
    connection.execute("CREATE OR REPLACE TABLE labels AS SELECT DISTINCT tags, resource FROM sums")
    labels = _rows(connection.execute("SELECT tags, resource FROM labels ORDER BY rowid"))
    owners = [matcher.owner(tags or [], resource) for tags, resource in labels]
    summed = connection.execute(_SUMS_BY_DEPLOYMENT, {"owners": msgspec.json.encode(owners).decode()})
    return map(Charges._make, _rows(summed))


def _any_of(texts: list[str]) -> str:
    """A pattern for RE2, which lets only ASCII punctuation be escaped."""
    return "|".join(re.sub(r"[^\w\s\x80-\U0010ffff]", r"\\\g<0>", text) for text in texts)


def _rows(result: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(_ROWS_PER_FETCH):
        yield from rows


_TEXTS = {
    "account": ("BillingAccountId",),
    "currency": ("BillingCurrency",),
    "category": ("ChargeCategory",),
    "service": ("ServiceCategory", "ServiceName"),
    "sku": ("SkuId",),
    "consumed_unit": ("ConsumedUnit",),
    "pricing_unit": ("PricingUnit",),
    "commitment": ("CommitmentDiscountId",),
}
"""The columns that each text of `Charges` comes from. The first that a file has is taken."""


def _first_sums(file: ExportFile, matcher: Matcher) -> str:
    """The query that reads the file. DuckDB works out a branch of CASE only for the rows that take it."""
    column = file.column
    tag_columns = [name for name in TAG_COLUMNS if file.has(name)]
    has_word = " OR ".join(f"regexp_matches({_as_json(file, name)}, $words)" for name in tag_columns)
    tags = ", ".join(_wanted_tags(_as_json(file, name)) for name in tag_columns)
    resource = f"{column('ResourceId')}::VARCHAR"
    is_listed = f"""lower({resource}) IN (SELECT unnest(from_json($resources, '["VARCHAR"]')))"""
    faults = [
        _fault(file, "EffectiveCost", "isfinite(cost) AND abs(cost) < 1e15", "is_dated"),
        *(
            f"CASE WHEN is_dated THEN {_fault(file, name, is_good, is_needed)} END"
            for name, is_good, is_needed in [
                ("ChargePeriodStart", "year(starts) BETWEEN 2000 AND 2999", "true"),
                ("ChargePeriodEnd", "year(ends) BETWEEN 2000 AND 2999", "true"),
                ("ConsumedQuantity", "isfinite(consumed) AND abs(consumed) < 1e30", "false"),
                ("PricingQuantity", "isfinite(priced) AND abs(priced) < 1e30", "false"),
            ]
        ),
    ]
    return f"""
        WITH marked AS (
            SELECT *,
                {has_word if has_word and matcher.words else "false"} AS has_word,
                {is_listed if matcher.resources else "false"} AS is_listed,
                {_is_unused(file)} AS is_unused,
                coalesce({column("ChargeClass")}::VARCHAR ILIKE '%correction%', false) AS is_correction
            FROM {file.source}
        ), typed AS (
            SELECT *,
                coalesce(has_word OR is_listed OR is_unused OR is_correction, false) AS is_dated,
                {_number(file, "EffectiveCost")} AS cost,
                CASE WHEN is_dated THEN {_number(file, "ConsumedQuantity")} END AS consumed,
                CASE WHEN is_dated THEN {_number(file, "PricingQuantity")} END AS priced,
                CASE WHEN is_dated THEN {_in_utc(column("ChargePeriodStart"))} END AS starts,
                CASE WHEN is_dated THEN {_in_utc(column("ChargePeriodEnd"))} END AS ends
            FROM marked
        )
        SELECT {", ".join(f"{column(*names)} AS {field}" for field, names in _TEXTS.items())},
            {column("BillingPeriodStart")} AS period_start, {column("BillingPeriodEnd")} AS period_end,
            is_unused, is_correction,
            starts::DATE AS first_day, (ends - INTERVAL 1 MICROSECOND)::DATE AS final_day,
            CASE WHEN has_word THEN [{tags}]::VARCHAR[] END AS tags,
            CASE WHEN is_listed THEN lower({resource}) END AS resource,
            {column("ChargeDescription")}::VARCHAR AS description, coalesce({", ".join(faults)}) AS fault,
            arg_max({resource}, cost) AS costliest_resource,
            count(*) AS row_count,
            min({column("ChargePeriodStart")}) AS earliest, max({column("ChargePeriodStart")}) AS latest,
            fsum(cost) AS total, fsum(consumed) AS all_consumed, fsum(priced) AS all_priced
        FROM typed
        GROUP BY ALL
    """


def _is_unused(file: ExportFile) -> str:
    """Azure may leave the status empty. An unused commitment is then known by being its own resource."""
    names = "CommitmentDiscountStatus", "CommitmentDiscountId", "ResourceId"
    status, commitment, resource = (f"{file.column(name)}::VARCHAR" for name in names)
    return f"""
        CASE WHEN {status} NOT IN ('', 'NULL') THEN lower(trim({status})) = 'unused'
        WHEN {commitment} NOT IN ('', 'NULL') THEN coalesce(lower({commitment}) = lower({resource}), false)
        ELSE false END
    """


def _as_json(file: ExportFile, name: str) -> str:
    """Parquet may hold tags as a map, a struct or a list of structs."""
    column = file.column(name)
    return column if file.type_of(name) == "VARCHAR" else f"to_json({column})::VARCHAR"


def _wanted_tags(tags: str) -> str:
    """The same JSON with only the keys that deployments ask for, since a tag such as a pod's name would make
    every row a sum of its own. Tags with an escape, or of no known form, are left whole."""
    return f"""
        CASE WHEN contains({tags}, '\\') THEN {tags}
        WHEN {tags} LIKE '{{"%}}' THEN '{{' || array_to_string(regexp_extract_all({tags}, $pair), ',') || '}}'
        WHEN {tags} LIKE '[{{%}}]' THEN '[' || array_to_string(regexp_extract_all({tags}, $entry), ',') || ']'
        ELSE nullif(trim({tags}), 'NULL') END
    """


def _number(file: ExportFile, name: str) -> str:
    """Spreadsheets that save with semicolons may write either decimal mark, and the other for thousands."""
    cell = file.column(name)
    if file.delimiter == ";":
        cell = f"if(regexp_full_match(trim({cell}), '{EITHER_MARK}'), NULL, replace({cell}, ',', '.'))"
    return f"try_cast({cell} AS DOUBLE)"


def _in_utc(moment: str) -> str:
    """A time without a zone is in UTC already. A plain TIMESTAMP is far quicker to cut into days."""
    return f"try(make_timestamp(epoch_us(try_cast({moment} AS TIMESTAMPTZ))))"


def _day(moment: str) -> str:
    return f"CASE WHEN year({_in_utc(moment)}) BETWEEN 2000 AND 2999 THEN {_in_utc(moment)}::DATE END"


def _fault(file: ExportFile, name: str, is_good: str, is_needed: str) -> str:
    value = f"nullif(nullif(trim({file.column(name)}::VARCHAR), ''), 'NULL')"
    return f"""
        CASE WHEN {is_good} THEN NULL WHEN {is_needed} OR {value} IS NOT NULL
        THEN '{name}:' || left(coalesce({value}, ''), 50) END
    """


def _cleaned(text: str) -> str:
    """PostgreSQL cannot store a NUL. In Parquet, a null may still be spelled out."""
    return f"coalesce(nullif(left(trim(replace({text}::VARCHAR, chr(0), ' ')), {_LONGEST_TEXT}), 'NULL'), '')"


# Google Cloud's months end at midnight in California, which is some hours into the next month in UTC. The
# charges of those hours are put on the month's last day, so that the month adds up to Google's invoice.
_SUMS_BY_DEPLOYMENT = f"""
    WITH owners AS (
        SELECT unnest(names) AS deployment, unnest(range(len(names))) AS label
        FROM (SELECT from_json($owners, '["VARCHAR"]') AS names)
    ), dated AS (
        SELECT sums.* REPLACE (coalesce(nullif({_cleaned("sku")}, ''), description) AS sku), deployment,
            fault IS NULL AND (deployment IS NOT NULL OR is_unused OR is_correction) AS needs_day,
            {_in_utc("period_end")} AS closes,
            {_day("period_start")} AS first_of_period,
            CASE WHEN closes > closes::DATE AND day(closes) = 1 THEN closes::DATE END AS spare_day
        FROM sums
        JOIN labels ON sums.tags IS NOT DISTINCT FROM labels.tags
            AND sums.resource IS NOT DISTINCT FROM labels.resource
        JOIN owners ON labels.rowid = label
    )
    SELECT deployment, {", ".join(map(_cleaned, _TEXTS))},
        first_of_period, is_unused, is_correction,
        CASE WHEN needs_day THEN first_day - coalesce(first_day = spare_day, false)::INTEGER END,
        CASE WHEN needs_day THEN final_day - coalesce(final_day = spare_day, false)::INTEGER END,
        sum(row_count), min({_day("earliest")}), max({_day("latest")}),
        {_cleaned("min(description)")}, {_cleaned("arg_max(costliest_resource, total)")},
        coalesce(fsum(total), 0), coalesce(fsum(all_consumed), 0), coalesce(fsum(all_priced), 0),
        min(if(first_of_period IS NULL, 'BillingPeriodStart:' || {_cleaned("period_start")}, fault))
    FROM dated
    WHERE account IS NOT NULL OR total IS NOT NULL  -- A spreadsheet may save rows of nothing but commas.
    GROUP BY ALL
"""
