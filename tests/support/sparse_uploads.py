"""Small uploads that hold very many empty cells, or more prices than an import takes."""

import gzip
import io
import zipfile

from tests.readers.saved_files import xlsx

TITLES = ["provider", "gpu", "gpus", "price_per_hour"]


def prices(count, row="acme-{},L4,1,0.5\n"):
    return gzip.compress((",".join(TITLES) + "\n" + "".join(map(row.format, range(count)))).encode(), 1)


def padded_rows(count=7000):
    """Each price is followed by empty cells, out to a spreadsheet's last column."""
    return prices(count, "acme-{},L4,1,0.5" + "," * 16_380 + "\n")


def hollow_rows(count=7000):
    """The empty cells lie between each price and a remark in the last column."""
    gap = "," * 16_380
    rows = "".join(f"acme-{n},L4,1,0.5{gap}ok\n" for n in range(count))
    return gzip.compress(f"{','.join(TITLES)}{gap}notes\n{rows}".encode(), 1)


def formatted_rows(count=1_000_000, row='<row r="{0}" ht="15" customHeight="1"/>'):
    """A workbook of one price, and of empty rows that were given a height."""
    book, file = zipfile.ZipFile(io.BytesIO(xlsx(Prices=[TITLES, ["acme", "L4", 1, 0.5]]))), io.BytesIO()
    rows = "".join(map(row.format, range(3, count + 3))).encode()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as padded:
        for name in book.namelist():
            padded.writestr(name, book.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
    return file.getvalue()
