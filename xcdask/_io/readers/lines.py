"""A small text file as lines of names."""

import csv
from typing import NamedTuple

import fsspec

from ..folders import Address, Options

SEPARATORS = ("\t", " > ", ",", ";", " ")

Paths = list[tuple[str, list[str]]]
"""Names, with parents before their children, and the place in the file of each such path."""


class Line(NamedTuple):
    """A line, and its place for a message."""

    place: str
    text: str

    def cells(self, separator: str) -> list[str]:
        """Its fields, which may be quoted as in CSV."""
        text = self.text if separator == "\t" else self.text.strip()
        if separator == " > ":
            return [cell.strip() for cell in text.split(separator)]
        try:
            rows = csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
            return [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            raise ValueError(f"{self.place}: {error}. Is a quotation mark missing?") from None


def read_lines(path: Address, storage_options: Options) -> list[Line]:
    """The lines that are neither blank nor comments."""
    options = {"encoding": "utf-8-sig", "compression": "infer", **(storage_options or {})}
    try:
        with fsspec.open(str(path), "rt", **options) as file:
            texts = [text.rstrip("\n").replace("\xa0", " ") for text in file]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: {error}") from None
    lines = [Line(f"{path}, line {number}", text) for number, text in enumerate(texts, 1)]
    for line in lines:
        if "\0" in line.text:
            raise ValueError(f"{line.place}: it has a zero byte: save the file as UTF-8")
    return [line for line in lines if line.text.strip()[:1] not in ("", "#")]
