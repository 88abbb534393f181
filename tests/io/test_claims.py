"""One fit at a time on a checkpoint, and nothing left of those that were killed."""

import subprocess
import sys
import threading

import pytest

import xcdask
from tests.problems import same_weights, text_like
from xcdask._io import claims
from xcdask._io.temporary import TemporaryFolder
from xcdask._utils.processes import new_token

X, y = text_like(100, 5)
ELSEWHERE = "0" * 32  # the token of a process on another machine


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_BEAT", 0.02)
    monkeypatch.setattr(claims, "_SILENCE", 600)
    places = {"checkpoint": tmp_path / "checkpoint", "work_dir": tmp_path / "work"}
    return lambda **more: xcdask.WestonWatkinsSVC(random_state=0, **places | more).fit(X, y)


@pytest.fixture(scope="module")
def dead():
    """The token of a process of this machine that has ended."""
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        return f"{new_token()[:12]}{process.pid:08x}{0:012x}"


def leave_behind(folder, token):
    for path in f"checkpoint/claim-{token}", f"work/xcdask-{token}.zarr/zarr.json":
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("7")


@pytest.mark.parametrize("place", ["{}/checkpoint", "memory://{}"])
def test_a_second_fit_is_refused_and_the_first_goes_on(fit, tmp_path, place):
    checkpoint, refused = place.format(tmp_path), []

    def start_another(record):
        if record["pass"] == 2:
            with pytest.raises(ValueError, match="another fit is using it") as error:
                fit(checkpoint=checkpoint)
            refused.append(error)

    first = fit(checkpoint=checkpoint, callbacks=[start_another])
    assert refused and same_weights(first, fit(checkpoint=None))
    assert same_weights(first, fit(checkpoint=checkpoint))
    assert "xcdask-claim" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("here", [True, False])
def test_a_killed_holder_blocks_nothing_and_its_files_go(fit, dead, here, tmp_path, monkeypatch):
    if not here:  # only then is there a wait
        monkeypatch.setattr(claims, "_SILENCE", 0.1)
    leave_behind(tmp_path, dead if here else ELSEWHERE)
    assert fit().duality_gap_ <= 0.05
    assert not [*tmp_path.glob("checkpoint/claim-*"), *tmp_path.glob("work/*")]


def test_a_fit_that_was_taken_for_dead_says_so_and_commits_nothing(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_BEAT", 600)

    def take_over(record):
        if record["pass"] == 2:
            next(tmp_path.glob("checkpoint/claim-*")).unlink()

    with pytest.raises(ValueError, match="another fit took it over"):
        fit(callbacks=[take_over])
    assert [path.name[:14] for path in tmp_path.glob("checkpoint/pass-*")] == ["pass-000000001"]


def test_a_checkpoint_that_another_fit_made_meanwhile_is_checked(fit, monkeypatch):
    survey = xcdask._estimators.base.survey

    def slow_survey(*arguments):
        monkeypatch.setattr("xcdask._estimators.base.survey", survey)
        fit(C=2)
        return survey(*arguments)

    monkeypatch.setattr("xcdask._estimators.base.survey", slow_survey)
    with pytest.raises(ValueError, match="made with C=2.0, not 1.0"):
        fit()


def test_a_new_folder_removes_those_of_dead_processes_and_no_others(dead, tmp_path):
    kept = {f"xcdask-{ELSEWHERE}.zarr", f"xcdask-{new_token()}.zarr", f"mine-{dead}.zarr"}
    for name in *kept, f"xcdask-{dead}.zarr", f"xcdask-rows-{dead}.zarr":
        (tmp_path / name / "inner").mkdir(parents=True)
    TemporaryFolder(tmp_path).close()
    assert {path.name for path in tmp_path.iterdir()} == kept
