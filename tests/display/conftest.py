import pytest


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A fit gives up on a slow display after seconds, which a busy machine may well take."""
    for limit in "ticker._PATIENCE", "scheduler._TIMEOUT", "scheduler._SILENCE":
        monkeypatch.setattr(f"xcdask._display.{limit}", 300)
