"""Small files, made as spreadsheets and scripts would."""

import io

import openpyxl

from breakeven.readers.dispatch import READERS, read


def imported(collection, *files, **options):
    files = [file.encode() if isinstance(file, str) else file for file in files]
    return read(collection, files, READERS[collection].options(**options))


def xlsx(formats=None, hidden=(), **sheets):
    """`formats` gives number formats by cell, such as {"B2": "0%"}."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cell, style in (formats or {}).items():
            sheet[cell].number_format = style
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
