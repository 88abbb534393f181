import re
import runpy
from pathlib import Path


def test_first_fit(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "first_fit.py"))
    gap, accuracy = re.search(r"gap (.*), accuracy (.*)", capsys.readouterr().out).groups()
    assert float(gap) <= 0.05 and float(accuracy) > 0.93
