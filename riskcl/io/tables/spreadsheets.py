"""A sheet of an xlsx workbook."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from riskcl.config.table_file import TableOptions
from riskcl.errors import InputError, listing, suggestion
from riskcl.io.tables.headers import SEARCHED_ROWS, find_header, header_problem
from riskcl.tabular.cells import as_text
from riskcl.tabular.names import find_name
from riskcl.tabular.numbers import Percentage

_BUILT_IN_PERCENT_FORMATS = ("9", "10")
_NO_VALUE = "#FORMULA never calculated; recalculate and save the workbook"


def read_sheet(path: Path, options: TableOptions) -> tuple[str, list[str], pd.DataFrame, bool]:
    """Its name for messages, its header, the cells below by row number, and whether days count from 1904."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = workbook.get_sheet_by_name(_chosen_sheet(path, workbook, options.sheet))
            name = f"{path}, sheet {sheet.name!r}" if len(workbook.sheet_names) > 1 else str(path)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
            merged = sheet.merged_cell_ranges or []
        with zipfile.ZipFile(path) as archive:
            is_1904 = _is_set(archive, "workbookPr", "date1904")
            _restore_cells(rows, archive, sheet.name, wants_percentages=bool(options.units))
    except (CalamineError, zipfile.BadZipFile, KeyError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: cannot be read as an xlsx workbook: {error}") from None
    top = [[as_text(cell) for cell in row] for row in rows[: options.header_row or SEARCHED_ROWS]]
    header = find_header(top, options)
    if problem := header_problem(top, header, options):
        raise InputError(f"{name}: {problem}")
    assert header is not None
    for (first, column), (last, _) in merged:  # a cell that spans several rows belongs to each
        for row in rows[first + 1 : last + 1] if first > header else ():
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[first][column]
    cells = pd.DataFrame(
        rows[header + 1 :], pd.RangeIndex(header + 2, len(rows) + 1), range(len(top[header])), dtype=object
    )
    return name, top[header], cells.apply(_typed) if len(cells) else cells, is_1904


def _typed(cells: pd.Series) -> pd.Series:
    cells = cells.where(cells != "", None)
    return cells.astype(float) if pd.api.types.infer_dtype(cells) == "floating" else cells


def _chosen_sheet(path: Path, workbook: Any, wanted: str | None) -> str:
    names = workbook.sheet_names
    if wanted is not None:
        if found := find_name(wanted, names):
            return found
        raise InputError(
            f"{path}: no sheet {wanted!r}{suggestion(wanted, names)}; it has {listing(names, 20)}"
        )
    shown = [
        each.name
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ] or names
    if len(shown) > 1:
        sheets = [workbook.get_sheet_by_name(name) for name in shown]
        shown = [sheet.name for sheet in sheets if min(sheet.height, sheet.width) > 1] or shown
    if len(shown) > 1:
        raise InputError(
            f'{path}: several sheets hold tables: {listing(shown, 20)}; set sheet = "..." to choose'
        )
    return str(shown[0])


def _restore_cells(
    rows: list[list[Any]], archive: zipfile.ZipFile, sheet: str, wants_percentages: bool
) -> None:
    """Calamine reads #N/A as an empty cell, which would make a coupon zero. It also drops percent signs."""
    xml = archive.read(_sheet_part(archive, sheet)).decode()
    for row, column, body in _cells(xml, '(?=[^>]*t="e")') if 't="e"' in xml else ():
        error = re.search(r"v>(#[^<]*)<", body)
        _put(rows, row, column, error[1] if error else "#ERROR")
    if re.search(r"</(\w+:)?f>", xml):
        # A writer that cannot calculate stores 0 for each formula, and asks the spreadsheet to do it.
        has_stand_ins = _is_set(archive, "calcPr", "fullCalcOnLoad")
        for row, column, body in _cells(xml, '(?![^>]*t="(?:str|e)")'):
            is_stand_in = has_stand_ins and "v>0<" in body
            if re.search(r"[<:]f[ >/]", body) and (is_stand_in or not re.search(r"[<:](v>[^<]|is>)", body)):
                array = re.search(r'(?=[^>]*t="array")[^>]*ref="\w+:([A-Z]+)(\d+)"', body)
                last_row, last_column = _position(*array.groups()) if array else (row, column)
                for cell in product(range(row, last_row + 1), range(column, last_column + 1)):
                    _put(rows, *cell, _NO_VALUE)
    if wants_percentages and (styles := _percent_styles(archive)):
        for row, column, body in _cells(xml, rf'(?=[^>]*\bs="(?:{"|".join(styles)})")'):
            if "v>" in body and type(rows[row][column]) in (int, float):
                rows[row][column] = Percentage(rows[row][column])


def _cells(xml: str, condition: str) -> Iterator[tuple[int, int, str]]:
    """Row, column and content of the cells whose attributes meet a look-ahead."""
    pattern = rf'<(?:\w+:)?c {condition}[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(.*?)</(?:\w+:)?c>'
    for letters, number, body in re.findall(pattern, xml, re.DOTALL):
        yield *_position(letters, number), body


def _position(letters: str, number: str) -> tuple[int, int]:
    column = sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))
    return int(number) - 1, column - 1


def _is_set(archive: zipfile.ZipFile, tag: str, attribute: str) -> bool:
    """Of the workbook's own settings."""
    element = ElementTree.fromstring(archive.read("xl/workbook.xml")).find(f"{{*}}{tag}")
    return element is not None and element.get(attribute) in ("1", "true")


def _put(rows: list[list[Any]], row: int, column: int, text: str) -> None:
    width = max(len(rows[0]) if rows else 0, column + 1)
    if row >= len(rows) or column >= len(rows[0]):
        rows += [[] for _ in range(row + 1 - len(rows))]
        for each in rows:
            each += [""] * (width - len(each))
    rows[row][column] = text


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {each.get("name"): each.attrib for each in sheets}[sheet]
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _percent_styles(archive: zipfile.ZipFile) -> list[str]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = [
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in re.sub(r'"[^"]*"|\\.', "", each.get("formatCode", ""))  # a quoted % scales nothing
    ]
    return [
        str(position)
        for position, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in (*_BUILT_IN_PERCENT_FORMATS, *formats)
    ]
