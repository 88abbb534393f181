import re

import numpy as np
import pytest
from typer.testing import CliRunner

from xcdask._cli import app, demonstration

pytestmark = pytest.mark.slow


def test_a_thousand_real_classes_are_installed():
    train, test = demonstration.collect_passages(demonstration.N_CLASSES, np.random.default_rng(0))
    assert len(set(train.modules)) == 1000
    assert set(test.modules) == set(train.modules)
    assert 15_000 <= len(train.texts) <= 20_000
    assert "argparse" in train.modules


def test_the_command_prints_the_accuracy_the_gap_and_predictions(monkeypatch):
    run = demonstration.run
    monkeypatch.setattr(demonstration, "run", lambda: run(n_classes=30))
    result = CliRunner().invoke(app, ["demo"], catch_exceptions=False)
    assert result.exit_code == 0
    assert "30 classes" in result.stdout
    assert float(re.search(r"Held-out accuracy: (.*)%", result.stdout)[1]) > 60
    assert float(re.search(r"Duality gap: (.*)%", result.stdout)[1]) <= 5
    assert result.stdout.count("predicted:") == 5
