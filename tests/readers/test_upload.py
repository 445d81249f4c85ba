import csv
import gzip
import io
import math
import random
import zipfile
from datetime import date
from decimal import Decimal

import pytest

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files import decoding, sheets
from breakeven.readers.options import ReadingOptions
from breakeven.readers.upload import open_uploads
from breakeven.values import MAX_UPLOAD_BYTES
from tests.readers.saved_files import imported, xlsx

TEXT = "Coût;été\n1 €;2\n"


def opened(data):
    [upload] = open_uploads([data], ReadingOptions())
    return upload


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_is_the_same_however_it_was_saved(encoding, end):
    data = TEXT.replace("\n", end).encode(encoding)
    assert opened(data).text == opened(gzip.compress(data)).text == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_short_table_of_symbols_is_decoded_as_it_was_saved(encoding):
    generator = random.Random(encoding)
    cells = ["€1,20", "£2", "µs", "8×H100", "±3", "à", "½", "§", "“x”", "Müller", "2.5"]
    for _ in range(40):
        text = "a;b;c\n" + ";".join(generator.choices(cells, k=3)) + "\n"
        assert opened(text.encode(encoding)).text == text


def test_a_log_that_was_cut_inside_a_character_keeps_its_figures():
    assert "\nMean TTFT (ms): 20\n" in opened("▏█\nMean TTFT (ms): 20\n█".encode()[:-1]).text


def test_a_euro_sign_that_mixed_encodings_garbled_is_not_taken_for_dollars():
    file = "GPU;GPUs;Price per hour (€);Notes\n".encode() + b"L4;1;2;caf\xe9 ok\n"
    with pytest.raises(InvalidError):
        imported("hardware-prices", file)


def test_a_character_far_into_a_file_decides_its_encoding():
    text = "a,b\n" + "1,2\n" * 1_000_000 + "é,€\n1,2\n"
    assert opened(text.encode("cp1252")).text == opened(text.encode()).text == text


def test_cp1252_is_not_taken_for_utf8_where_two_of_its_bytes_happen_to_pair_up():
    text = "Modèle;Coût facturé\xa0€\n„Groß“;Müller\n"
    assert opened(text.encode("cp1252")).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32"])
def test_a_character_may_straddle_two_pieces_of_a_large_file(monkeypatch, encoding):
    text = "prompt,tokens\n" + "é😀€😀,1234\n" * 9
    for size in range(5, 12):
        monkeypatch.setattr(decoding, "_PIECE_BYTES", size)
        for end in "\n", "\r\n", "\r", "\r\r\n":
            assert opened(text.replace("\n", end).encode(encoding)).text == text


def test_files_joined_with_their_byte_order_marks_read_as_one():
    assert [each.value for each in opened(2 * '{"a": 1}\n'.encode("utf-8-sig")).documents()] == [{"a": 1}] * 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "cut short"),
        (b"\xd0\xcf\x11\xe0....", "old or encrypted Excel"),
        (b"PK\x03\x04 and no more", "damaged"),
        (zipped({"log.csv": "a,b"}), "not an xlsx"),
        (b"a,b\n" * 300 + "1,2\n".encode("utf-16-le") * 9, "one encoding"),
        (b'a,b\n1,"2\n3,4\n', "line 2: a quote is never closed"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(InvalidError, match=cause):
        [list(sheet.rows()) for sheet in opened(data).sheets]


def test_the_size_limit_holds_after_decompression_and_over_all_files():
    half = gzip.compress(b"1" * (MAX_UPLOAD_BYTES // 128), 1) * 65
    for files in [half + half], [half, half]:
        with pytest.raises(TooLargeError, match="128 MiB"):
            open_uploads(files, ReadingOptions())


def test_a_workbook_is_measured_before_it_is_opened():
    with pytest.raises(TooLargeError, match="128 MiB"):
        opened(zipped({"xl/workbook.xml": bytes(MAX_UPLOAD_BYTES + 1)}))
    with pytest.raises(TooLargeError, match="too many cells"):
        _ = opened(zipped({"xl/workbook.xml": "", "xl/worksheets/sheet1.xml": "<c/>" * 3_000_000})).sheets


@pytest.mark.parametrize(
    "text",
    [
        '[{"a": 1}, {"a": 2}]',
        '{"a": 1}\n\n{"a": 2}\n',
        '{"a": 1}{"a":\n2}',
        '```json\n{"a": 1},{"a": 2}\n```',
    ],
)
def test_json_documents_may_be_an_array_lines_or_end_to_end(text):
    assert [each.value for each in opened(text.encode()).documents()] == [{"a": 1}, {"a": 2}]


def test_json_numbers_may_be_infinite_or_exact():
    upload = opened(b'{"rate": Infinity, "price": 1.1e-7}')
    assert upload.documents()[0].value["rate"] == math.inf
    assert upload.documents(exact=True)[0].value["price"] == Decimal("0.00000011")


def test_damaged_json_is_refused_with_its_place_and_none_of_its_text():
    with pytest.raises(InvalidError, match="line 2, column 9") as refusal:
        opened(b'{"a": 1}\n{"key": sk-secret}').documents()
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("depth", [70, 100_000])
def test_deep_json_is_refused(depth):
    with pytest.raises(InvalidError, match="nested"):
        opened(b"[" * depth + b"]" * depth).documents()


def test_json_of_very_many_values_is_refused_before_it_is_parsed():
    with pytest.raises(TooLargeError, match="values"):
        opened(b"[" + b"{}," * 2_000_000).documents()


def test_the_limit_on_json_values_covers_all_files():
    uploads = open_uploads([b'{"a": "' + b"," * 3_000_000 + b'"}'] * 2, ReadingOptions())
    assert uploads[0].documents()
    with pytest.raises(TooLargeError, match="values"):
        uploads[1].documents()


@pytest.mark.parametrize("size", [20_000, 3_000_000])
def test_a_very_wide_row_is_refused(size):
    with pytest.raises(TooLargeError):
        list(opened(b"a,b\n" + b"1," * size).sheets[0].rows())


def test_rows_are_those_of_the_csv_module_wherever_the_blocks_are_cut(monkeypatch):
    monkeypatch.setattr(sheets, "_BLOCK_BYTES", 16)
    monkeypatch.setattr(sheets, "_FIRST_BLOCK_BYTES", 4)
    generator = random.Random(1)
    for _ in range(300):
        cells = ["é", "12", "a,b", 'a"b', "x\ny\nz", "long " * 9 + "end"]
        rows = [generator.choices(cells, k=3) for _ in range(generator.randint(1, 8))]
        file = io.StringIO()
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(file, quoting=quoting, lineterminator="\n").writerows(rows)
        lines = [2 + sum(1 + "".join(row).count("\n") for row in rows[:n]) for n in range(len(rows))]
        text = "sep=,\n" + file.getvalue()[: generator.choice([None, -1])]
        assert list(opened(text.encode()).sheets[0].rows()) == list(zip(lines, rows, strict=True))


def test_a_workbook_gives_what_its_visible_cells_show():
    rows = [[], ["a", "b", "c", "d"], [0.1 + 0.2, 0.25, 2.5, date(2026, 4, 3)]]
    data = xlsx({"B3": "0%", "C3": "#,##0.00 [$€-407]"}, hidden=["Old"], Quotes=rows, Old=rows)
    [sheet] = opened(data).sheets
    assert list(sheet.rows())[1] == (3, ["0.3", "25%", "2.5 €", "2026-04-03T00:00:00"])
    assert sheet.where(3) == "sheet 'Quotes', row 3"


def test_a_trailing_comma_is_forgiven_and_text_is_left_alone():
    [document] = opened(b'{"a": [1, 2 ,\n], "b": "x\\",}",}').documents()
    assert document.value == {"a": [1, 2], "b": 'x",}'}
