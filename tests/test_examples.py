import re
import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_first_fit(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "first_fit.py"))
    gap, accuracy = re.search(r"gap (.*), accuracy (.*)", capsys.readouterr().out).groups()
    assert float(gap) <= 0.05 and float(accuracy) > 0.93


def test_text_to_labels(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "text_to_labels.py"))
    figures, *guesses = capsys.readouterr().out.splitlines()
    accuracy, top_3 = map(float, re.findall(r"\d\.\d+", figures))
    assert 0.6 < accuracy < top_3
    assert guesses and all(re.search(r"-> \w+, \w+, \w+$", line) for line in guesses)
