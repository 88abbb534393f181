"""A small text file as lines of names."""

import csv
import io
import re
import unicodedata
from typing import NamedTuple

from .files import File, plain_lines

SEPARATORS = ("\t", " > ", ",", ";", " ")
MAX_LENGTH = 2**27  # characters: many times the largest taxonomy

_TOTAL = re.compile(
    r"\W*((grand|sub)\W?)?(total(s|e|t|en)?|totaa?l|sum(me|ma)?|gesamt\w*|razem|итого|всего|合[计計])"
    r"( (rows|count|g[eé]n[eé]ral|geral))?\W*",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"([^\d\s]{1,3} ?)?\d[\d\W]*[^\W\d]{0,7}")  # perhaps with a unit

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


def is_total(cells: list[str]) -> bool:
    """Whether they are a word for a sum, and then only numbers, as at the foot of a sheet."""
    first, *others = [cell.strip() for cell in cells if cell.strip()] or [""]
    is_sum = _TOTAL.fullmatch(first) or (first == "All" and "" in cells)  # as pandas calls it
    return bool(is_sum) and all(map(_AMOUNT.fullmatch, others))


def read_lines(file: File) -> list[Line]:
    """The lines that are neither blank, comments nor a total, and repeat no earlier one."""
    with file.open() as stream:
        text = stream.read(MAX_LENGTH + 1)
    if len(text) > MAX_LENGTH:
        raise ValueError(f"{file.name} has over {MAX_LENGTH:,} characters: it is no hierarchy")
    text = unicodedata.normalize("NFC", plain_lines(text)).replace("\xa0", " ")
    if fault := re.search("[\0\udc80-\udcff]", text):
        number = text.count("\n", 0, fault.start()) + 1
        cause = "has a zero byte" if fault.group() == "\0" else "is not UTF-8 text"
        raise ValueError(f"{file.name}, line {number}: it {cause}: save the file as UTF-8")
    numbers: dict[str, int] = {}
    for number, line in enumerate(io.StringIO(text), 1):
        numbers.setdefault(line.rstrip("\n"), number)
    lines = [
        Line(f"{file.name}, line {number}", line)
        for line, number in numbers.items()
        if not re.match(r'[\s,;]*($|#|```)|"?sep=."?[,;\s]*$', line)
    ]
    last = re.split(r'[\t,;:"]| (?=\d)', lines[-1].text.strip(' \t,;"')) if lines else []
    is_foot = is_total(last) and not any(last[0] in line.text for line in lines[:-1])
    return lines[:-1] if is_foot else lines
