"""Texts in one case and one Unicode form, with spaces between their words.

A model keeps the version of these rules that it was trained with, so none may ever change.
"""

import re
import unicodedata
from bisect import bisect
from collections.abc import Callable
from functools import cache
from importlib.resources import files

VERSION = 2
GAP, LETTER, SIGN = range(3)  # a sign, such as + or an emoji, is a word by itself
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff]+"
)


def kind_of(character: str) -> int:
    """GAP, LETTER or SIGN."""
    category = unicodedata.category(character)
    if category[0] in "LMN" or character == "_":  # marks are the vowels of Indic scripts
        return LETTER
    return SIGN if category[0] == "S" or character == "#" else GAP


class _Translation(dict[int, str]):
    """For `str.translate`: what stands for each character, worked out when it is first met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._rule(chr(code)))


def _is_format(character: str) -> bool:
    """Soft hyphens, joiners and the like."""
    is_format = unicodedata.category(character) == "Cf" and character != "\u200b"
    return is_format or "\ufe00" <= character <= "\ufe0f"


def _spaced(character: str) -> str:
    return "" if _is_format(character) else (" ", character, f" {character} ")[kind_of(character)]


@cache
def _unicode_14() -> list[int]:
    """The code points at which runs of unassigned ones begin and end, in turn."""
    return [int(code, 16) for code in (files(__package__) / "unicode-14.txt").read_text().split()]


def _prepared(character: str) -> str:
    """Each Python knows more characters than the last. Unicode keeps the older ones as they are."""
    if bisect(_unicode_14(), ord(character)) % 2:
        return f" u{ord(character):x} "
    # These would join their neighbours once they are spelled out: Acme™, 1½, and a lone accent.
    if character in "™℠" or re.match(
        "<fraction>|<compat> 0020", unicodedata.decomposition(character)
    ):
        return f" {character} "
    return "" if _is_format(character) else character


_SPACED, _PREPARED = _Translation(_spaced), _Translation(_prepared)


def _first_folding(text: str) -> str:
    return _cut_unspaced(unicodedata.normalize("NFKC", text.translate(_SPACED)).casefold())


def _second_folding(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.translate(_PREPARED)).casefold()
    # Turkish has i and ı, whose capitals are İ and I. With no language known, all four are one.
    text = text.replace("i\u0307", "i").replace("ı", "i").replace("\u2044", "/")
    return _cut_unspaced(unicodedata.normalize("NFKC", text).translate(_SPACED))


def _cut_unspaced(text: str) -> str:
    return _UNSPACED.sub(_singles_and_pairs, text)


def _singles_and_pairs(run: re.Match[str]) -> str:
    return " ".join(["", *run[0], *map(str.__add__, run[0], run[0][1:]), ""])


FOLDINGS = {1: _first_folding, 2: _second_folding}
