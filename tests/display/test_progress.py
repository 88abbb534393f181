"""Callbacks, and what the displays are told."""

import json
import logging
import threading
import time
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.problems import same_weights, text_like
from xcdask._display import ticker
from xcdask._display.card import card
from xcdask._display.matches import MOST_CELLS
from xcdask._display.progress import Progress
from xcdask._display.status import MOST_POINTS, Load, Point
from xcdask._display.terminal import Bar
from xcdask._planning.plan import Plan
from xcdask._planning.schedule import rounds
from xcdask._planning.teams import Block, Run, Team

X, y = text_like(300, 20)


def svc(**parameters):
    return xcdask.WestonWatkinsSVC(random_state=0, n_blocks=4, **parameters)


@pytest.fixture
def shown(monkeypatch):
    """Every status that the bar is given."""
    statuses = []
    monkeypatch.setattr(Bar, "__call__", lambda _, status: statuses.append(status))
    return statuses


def test_callbacks_get_a_copy_of_every_record(estimator):
    seen = []
    model = estimator(callbacks=[dict.clear, seen.append]).fit(X, y)
    assert [record["pass"] for record in seen] == list(range(1, model.n_iter_ + 1))
    assert seen[:-1] == model.history_[:-1]


@pytest.mark.parametrize("truth", [bool, np.bool_])
def test_a_callback_stops_the_fit_once_all_have_run(truth, shown):
    seen = []
    model = svc(callbacks=[lambda record: truth(record["pass"] == 2), seen.append], verbose=True)
    with pytest.warns(ConvergenceWarning, match="callback"):
        model.fit(X, y)
    assert model.n_iter_ == len(seen) == 2
    assert shown[-1].summary == f"pass 2, gap = {model.duality_gap_:.3g}, stopped by a callback"


def test_only_true_stops_a_fit():
    assert (
        svc(callbacks=[lambda _: 1, lambda _: "text", lambda _: np.ones(2)]).fit(X, y).n_iter_ > 1
    )


@pytest.mark.parametrize(
    "error, stage",
    [
        (KeyboardInterrupt(), "interrupted"),
        (SystemExit(143), "terminated"),
        (OSError(28, "full", "/a/secret"), "failed: No space left on device"),
        (ValueError("a secret label"), "failed: ValueError"),
    ],
)
def test_a_broken_off_fit_says_so_and_its_resume_shows_the_whole_curve(
    error, stage, shown, tmp_path
):
    def break_off(record):
        if record["pass"] == 3:
            raise error

    with pytest.raises(type(error)):
        svc(callbacks=[break_off], verbose=True, checkpoint=tmp_path).fit(X, y)
    assert (shown[-1].stage, shown[-1].running) == (stage, False)
    model = svc(verbose=True, checkpoint=tmp_path).fit(X, y)
    assert shown[-1].stage == "converged"
    measured = [each["pass"] for each in model.history_ if {"gap", "sampled_gap"} & {*each}]
    assert [point.number for point in shown[-1].curve] == measured
    assert "resumed after 2" in shown[-1].summary and "resumed after 2" in card(shown[-1])
    assert "xcdask" not in [thread.name for thread in threading.enumerate()]


def test_a_fit_goes_on_if_its_display_fails(monkeypatch, caplog):
    calls = threading.Semaphore(0)

    def fail(*_):
        calls.release()
        raise BrokenPipeError

    def wait_for_another_failure(_):
        assert calls.acquire(timeout=300)

    monkeypatch.setattr(Bar, "__call__", fail)
    monkeypatch.setattr(ticker, "INTERVAL", 0.01)
    with caplog.at_level(logging.WARNING, "xcdask"):
        model = svc(verbose=True, callbacks=[wait_for_another_failure]).fit(X, y)
    assert same_weights(model, svc().fit(X, y))
    assert caplog.messages == ["A display of the fit failed: BrokenPipeError()"]


def test_a_fit_goes_on_if_its_display_hangs(monkeypatch):
    released, returned = threading.Event(), []
    monkeypatch.setattr(Bar, "__call__", lambda *_: returned.append(released.wait(300)))
    monkeypatch.setattr(ticker, "_PATIENCE", 0.01)
    svc(verbose=True).fit(X, y)
    assert not returned
    released.set()
    for thread in threading.enumerate():
        if thread.name == "xcdask":
            thread.join()


def test_displays_follow_the_clock_and_not_the_passes(shown):
    began = time.monotonic()
    with pytest.warns(ConvergenceWarning):
        svc(verbose=True, tol=1e-30, max_iter=50).fit(X, y)
    assert len(shown) <= 2 + (time.monotonic() - began) / ticker.INTERVAL
    assert shown[-1].stage == "stopped short of tol"


def test_the_grid_has_a_row_for_each_round_and_a_cell_for_each_block(shown):
    def drawn():
        return unquote(card(replace(shown[-1], running=True))).count("<rect")

    svc(verbose=True).fit(X, y)
    assert shown[-1].grid == [[[1, 1], [1, 1]]] * 2 and drawn() == 8
    xcdask.OneVsRestSVC(verbose=True, n_blocks=4).fit(X, y)
    assert shown[-1].grid == [[[1] * 4]] and drawn() == 4


def test_only_gaps_that_were_measured_are_drawn():
    progress = Progress("fit", 0.05, False)
    for number, found in enumerate([{}, {"sampled_gap": 0.9}, {}, {"gap": 0.5}], 1):
        progress.pass_played({"pass": number, "seconds": number, "estimated_gap": 0.08} | found)
    assert progress.status().curve == [(2, 0.9, False, 2), (4, 0.5, True, 4)]


def test_hundreds_of_blocks_and_thousands_of_passes_make_a_small_status():
    teams = tuple(Team((Run(3 * n, 3),), 1) for n in range(101))
    plan = Plan(teams, tuple(Block(3 * n, 3) for n in range(101)), 303, 10, 0, 0)
    progress = Progress("fit", 1e-3, False)
    progress.begun(plan, [])
    for number in range(1, 5001):
        progress.pass_played({"pass": number, "seconds": number, "sampled_gap": 1 / number})
    progress.pass_begun(5001, False, plan)
    for at, matches in enumerate(rounds(len(teams))):
        assert np.mean(progress.status().grid) < 1
        for team in {team for match in matches for team in match}:
            progress.block_played(5001, at, plan.blocks[team])
    status = progress.status()
    assert status.grid == [[[1] * MOST_CELLS] * 2] * 2
    assert len(status.curve) <= MOST_POINTS
    assert (status.curve[0].number, status.curve[-1].number) == (1, 5000)
    assert len(json.dumps(vars(status))) < 20_000 and len(card(status)) < 70_000
    progress.pass_begun(5002, False, plan)
    assert not np.any(progress.status().grid)


@pytest.mark.parametrize("gaps", [[], [0], [1e30], [float("nan"), float("inf")], [1e30, 2, 0]])
def test_gaps_that_a_logarithmic_scale_cannot_hold(gaps):
    curve = [Point(n, gap, False, n) for n, gap in enumerate(gaps, 1)]
    html = card(replace(Progress("fit", 0.05, False).status(), curve=curve))
    assert "<svg" not in html  # which an untrusted notebook would strip to its labels
    picture = unquote(html[html.index("<img") :])
    assert "<polyline" in picture and "nan" not in picture and "inf" not in picture


def test_a_fit_without_workers_says_so():
    status = Progress("fit", 0.05, False).status()
    assert replace(status, load=Load(1, 1, 0, 1)).summary == "reading the data"
    assert replace(status, load=Load(0, 0, 0, 0)).summary == "waiting for workers"


def test_a_search_says_which_fit_is_its_refit(shown):
    search = xcdask.ValidationSearch(svc(verbose=True), [1, 2]).fit(X, y)
    assert [status.title.split(", ", 1)[1] for status in shown if not status.running] == [
        "C = 1, trial on fold 1",
        "C = 2, trial on fold 1",
        f"C = {search.best_params_['C']:g}, the refit on all the rows",
    ]
    search.best_estimator_.fit(X, y)
    assert "refit" not in shown[-1].title
