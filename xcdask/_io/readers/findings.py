"""What can be said of LIBSVM files only from all their pieces, taken in order."""

import warnings
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._utils.messages import Argument, Message
from ..groups import Record
from .labels import NO_LABEL, WORD
from .parse import Skipped, Summary


class Header(NamedTuple):
    """The line "rows columns labels", with which the Extreme Classification Repository begins."""

    quoted: str
    n_rows: int
    width: int


class StoredPiece(NamedTuple):
    """A piece whose rows have been written."""

    file: str
    is_first: bool  # of its file
    header: Header | None
    parts: list[Record]
    label_lines: dict[str, int]
    summary: Summary


@dataclass
class Findings:
    """The parts so far, and what is known of them."""

    parts: list[Record] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)  # of the pieces that have rows
    label_places: dict[str, str] = field(default_factory=dict)  # where each label is first
    width: int = 0
    unlabelled: Skipped = Skipped()
    blank: Skipped = Skipped()  # lines that come before some row
    _blank_so_far: Skipped = Skipped()
    _rows_of_file: int = 0
    _header: Header | None = None

    def add(self, piece: StoredPiece) -> None:
        """Take in the next piece."""
        if piece.is_first:
            self._end_file()
            self._header = piece.header
        summary = piece.summary
        self.parts += piece.parts
        for label, line in piece.label_lines.items():
            if label not in self.label_places:
                self.label_places[label] = f"{piece.file}:{line}"
        self.width = max(self.width, summary.width)
        self.unlabelled = self.unlabelled.plus(summary.unlabelled)
        self._rows_of_file += summary.n_rows + summary.unlabelled.n_lines
        if summary.n_rows:
            self.summaries.append(summary)
            self.blank = self._blank_so_far = self._blank_so_far.plus(summary.blank)
        self._blank_so_far = self._blank_so_far.plus(summary.blank_after)

    def check_rows(self, files: list[str], needs_labels: bool) -> None:
        """Raise unless the rows are plain to see, some have values, and if need be labels."""
        self._end_file()
        if not self.summaries and self.unlabelled.n_lines:
            raise ValueError(Message(f"{self.unlabelled.first}: this row, like all, ", NO_LABEL))
        if not self.summaries:
            others = ", and nor has any other" * (len(files) > 1)
            raise ValueError(f"{files[0]}: the file is empty: it has no rows{others}")
        if not any(summary.width for summary in self.summaries):
            raise ValueError(
                f"{self.summaries[0].first_row} has no index:value pair, and nor has any other "
                "row; this is not LIBSVM's `label index:value ...`"
            )
        if needs_labels and not self.label_places:
            raise ValueError(Message(f"{self.summaries[0].first_row}, like all rows, ", NO_LABEL))
        if self.blank.n_lines and any(summary.lacks_label for summary in self.summaries):
            raise ValueError(
                f"{self.blank.first}: among rows that have no label, this blank line may be a row "
                "or not. Remove it, or write 0:0 for a row without values."
            )

    def label_kind(self) -> int:
        """The widest kind of any label."""
        kind = max(summary.label_kind for summary in self.summaries)
        for summary in self.summaries:
            # A title or a footer would otherwise be an empty row, and turn all labels into strings.
            if summary.bare_word and kind != WORD:
                raise ValueError(
                    f"{summary.bare_word} is a lone word among rows that have no words as labels; "
                    "start the line with # if it is a comment"
                )
        return max(kind, *(summary.bare_kind for summary in self.summaries))

    def warn(self) -> None:
        """Of what was read, but perhaps not as it was meant."""
        doubts: list[str] = []
        column = max(self.summaries, key=lambda summary: summary.n_rows).row_number_column
        if column is not None:
            cause = (
                f"Column {column} looks like a row number, not a feature: it gives nearly every "
                "row a whole number of its own. Pass "
            )
            doubts.append(Message(cause, Argument("ignore_features", [column]), " to drop it."))
        if count := self.unlabelled.n_lines:
            doubts.append(
                f"Skipped {count:,} row(s) with no label, the first at {self.unlabelled.first}."
            )
        if count := self.blank.n_lines:
            doubts.append(f"Skipped {count:,} blank line(s), the first at {self.blank.first}.")
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=3)

    def _end_file(self) -> None:
        header, n_rows, self._rows_of_file = self._header, self._rows_of_file, 0
        if header and header.n_rows != n_rows:
            raise ValueError(
                f"{header.quoted} is a header that promises {header.n_rows} rows, "
                f"but the file has {n_rows}"
            )
        self.width = max(self.width, header.width if header else 0)
