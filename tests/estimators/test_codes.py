"""Coding to an official list: titles, levels, a choice among some codes, and remembered texts."""

import json
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import xcdask
from tests.conftest import ESTIMATORS
from tests.test_cli import CLEAN, refusal, run
from tests.texts import TITLES, coded_texts

pytestmark = pytest.mark.slow

TRAIN, TEST = coded_texts(1500), coded_texts(3000, seed=1)
CODES, UNSEEN = xcdask.CodeList(TITLES, levels=[1, 2]), "334"
FULL = [code for code in TITLES if len(code) == 3]
TRAIN = TRAIN[TRAIN["code"] != UNSEEN]
COLUMNS = "--text name --label code --seed 0"


def pipeline(last=None):
    last = last or xcdask.WestonWatkinsSVC(random_state=0)
    return xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", last)])


def search(**options):
    svc = xcdask.WestonWatkinsSVC(random_state=0)
    return xcdask.ValidationSearch(svc, [1], random_state=0, **options)


def answer(model, texts=TEST["name"], **asked):
    return pd.DataFrame(xcdask.answer(model, texts, **asked))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("codes")
    TRAIN.to_csv(folder / "train.csv", index=False)
    TEST.assign(part=TEST["code"].str[:2]).to_csv(folder / "test.csv", index=False)
    pd.Series(TITLES, name="title").to_csv(folder / "codes.csv", index_label="code")
    listed = f"--classes {folder}/codes.csv --levels 1,2 --calibrate"
    run(f"train {folder}/train.csv {folder}/model {COLUMNS} {listed}")
    return folder


@pytest.fixture(autouse=True)
def files(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in folder.iterdir():
        Path(path.name).symlink_to(path)


@pytest.fixture(scope="module")
def model(folder):
    return xcdask.load(folder / "model")


def test_a_code_without_rows_is_an_answer_and_an_ancestor_is_no_class(model):
    assert model.classes_.tolist() == FULL
    assert run("predict model -", input=f"name\n{TITLES[UNSEEN]}\n").stdout == (
        f"{UNSEEN}\t{TITLES[UNSEEN]}\n"
    )


def test_ancestors_are_told_by_their_lengths_where_no_levels_are_given():
    few = TRAIN[:80]
    fitted = pipeline().fit(few["name"], few["code"], codes=xcdask.CodeList(TITLES))
    assert fitted.classes_.tolist() == FULL
    numbered = xcdask.CodeList({n: f"number {n}" for n in range(1, 13)})
    assert pipeline().fit(["a", "b"], [2, 11], codes=numbered).classes_.tolist() == [*range(1, 13)]


@pytest.mark.parametrize("inside", [False, True])
def test_titles_are_trained_on_but_never_held_out_or_scored(inside):
    few, seen = TRAIN[:200].drop_duplicates("name"), []

    def scoring(fitted, X, y):
        seen.append((X.shape[0], len(fitted.classes_)))
        return 1.0

    tried = search(scoring=scoring, validation_fraction=0.5, refit=False)
    tried = tried.set_params(estimator=pipeline()) if inside else pipeline(tried)
    tried.fit(few["name"], few["code"], codes=CODES)
    assert seen == [(round(len(few) / 2), len(FULL))]


def test_labels_that_are_not_on_the_list_are_reported_and_left_out():
    table = TRAIN[:60].copy()
    table.iloc[[0, 7, 9, 20], table.columns.get_loc("code")] = ["", "999", "999", "x"]
    table.to_csv("odd.csv", index=False)
    said = run(f"train odd.csv odd {COLUMNS} --classes codes.csv").stderr
    assert "'999' in 2 row(s), from" in said and "odd.csv, row 8 of the data; 'x' in 1" in said
    assert xcdask.load("odd").classes_.tolist() == FULL
    table.assign(code="0" + table["code"]).to_csv("wrong.csv", index=False)
    assert "Most rows" in refusal(f"train wrong.csv wrong {COLUMNS} --classes codes.csv")


@pytest.mark.parametrize("precision", [0.8, 0.95])
def test_the_deepest_safe_codes_keep_the_precision(model, precision):
    run(f"predict model test.csv --precision {precision} --output safe.csv")
    found = pd.read_csv("safe.csv", dtype=str, keep_default_na=False)
    assert list(found) == ["label_1", "title_1", "probability_1", "full"]
    depths, given = found["label_1"].str.len(), found["label_1"] != ""
    right = pd.Series(map(str.startswith, TEST["code"], found["label_1"]))
    assert {1, 2, 3} <= {*depths} and right[given].mean() > precision - 0.015
    assert found["title_1"].tolist() == [TITLES.get(code, "") for code in found["label_1"]]
    assert (found["full"] == "true").tolist() == (depths == 3).tolist()
    chances = found["probability_1"].astype(float)
    for depth in (1, 2, 3):
        assert abs(chances[depths == depth].mean() - right[depths == depth].mean()) < 0.08
    flat = model.predict_top_k(TEST["name"], 1, probabilities=True)[1][:, 0]
    assert given.mean() > 0.15 + (flat >= model.threshold_for_precision(precision)).mean()

    figures = json.loads(run(f"evaluate model test.csv --precision {precision} --json").stdout)
    assert figures["coded"] == pytest.approx(given.mean())
    assert figures["coded_precision"] == pytest.approx(right[given].mean())
    best = pd.Series(model.predict(TEST["name"]))
    for depth, name in enumerate(["level_1", "level_2", "full"], 1):
        assert figures[f"{name}_coded"] == pytest.approx((depths == depth).mean())
        assert figures[f"{name}_precision"] == pytest.approx(right[depths == depth].mean())
        accuracy = figures[f"{name}_accuracy".removeprefix("full_")]
        assert accuracy == pytest.approx((best.str[:depth] == TEST["code"].str[:depth]).mean())


def test_the_promise_fails_no_more_often_than_its_confidence_allows(model):
    pool = coded_texts(6000, seed=2).drop_duplicates("name")
    fitted = xcdask._estimators.pipeline.fitted_model(model)
    outcomes = model[-1]._outcomes(model[0].transform(pool["name"]), pool["code"], None)
    classes = np.searchsorted(model.classes_, outcomes.labels.astype(str))
    rng, precisions = np.random.default_rng(0), []
    for _ in range(20):
        drawn = rng.choice(len(classes), 500, replace=False)
        sure = fitted.with_calibration(type(outcomes)(*(each[drawn] for each in outcomes)))
        found = sure.candidates(classes, outcomes.scores)
        levels = found.deepest(sure.safe(0.9, 0.9).probability)
        codes = sure.scheme.taxonomy.names[found.nodes[np.arange(len(levels)), levels]]
        right = np.strings.startswith(outcomes.truth.astype(str), codes)
        precisions += [right[levels >= 0].mean()] if levels.max() >= 0 else []
    assert len(precisions) > 15 and sum(each < 0.9 for each in precisions) <= 4


def test_a_precision_that_the_rows_cannot_support_is_refused():
    assert "No threshold" in refusal("predict model test.csv --precision 0.99999")


@pytest.mark.parametrize("name", ["weston-watkins", "top-down", "lee-lin-wahba"])
def test_a_choice_among_some_codes_is_exact(name, monkeypatch):
    monkeypatch.setattr("xcdask._estimators.chunkwise._RESULT_BYTES", 999)
    svc = ESTIMATORS[name](random_state=0)
    svc.set_params(**{"hierarchy": CODES.parents()} if name == "top-down" else {})
    fitted, rows = pipeline(svc).fit(TRAIN["name"], TRAIN["code"], codes=CODES), TEST[:100]
    within = np.resize(["1", "23", "", "334", None, 2.0], len(rows))
    found = answer(fitted, rows["name"], within=within, excluded=["11", 231], top_k=4, scores=True)
    scores, classes = fitted.decision_function(rows["name"]), pd.Series(fitted.classes_)
    for row, prefix in enumerate(np.resize(["1", "23", "", "334", "", "2"], len(rows))):
        is_open = classes.str.startswith(prefix) & ~classes.str.match("11|231")
        best = np.sort(scores[row, is_open])[::-1][:4]
        labels = found.filter(like="label").iloc[row].dropna()
        assert is_open[np.searchsorted(classes, labels)].all() and len(labels) == len(best)
        np.testing.assert_allclose(found.filter(like="score").iloc[row].dropna(), best, atol=1e-5)


def test_the_command_restricts_the_answers_and_withholds_probabilities():
    Path("allowed.txt").write_text("1\n21\n")
    Path("excluded.csv").write_text("title,code\nany,12\n")
    run("predict model test.csv --within part --output within.csv")
    found = pd.read_csv("within.csv", dtype=str)
    assert list(found) == ["label_1", "title_1"]
    assert found["label_1"].str[:2].tolist() == TEST["code"].str[:2].tolist()
    lines = run("predict model test.csv --allowed allowed.txt --excluded excluded.csv").stdout
    assert {line[:2] for line in lines.splitlines()} == {"11", "13", "21"}
    assert "do not hold with --within" in refusal(
        "predict model test.csv --within part --precision .9"
    )
    assert "--within has 'x1'" in refusal(
        "predict model - --within part", input="name,part\na,x1\n"
    )


def test_lists_of_codes_need_no_levels_but_within_does():
    plain = xcdask.WestonWatkinsSVC().fit(np.eye(3), [5, 6, 7])
    with pytest.warns(UserWarning, match="1 code.* such as '9'"):
        assert xcdask.answer(plain, np.eye(3), allowed=[7, 9])["label_1"].tolist() == [7, 7, 7]
    for asked, cause in [
        ({"within": [5, 5, 5]}, "levels or a hierarchy"),
        ({"allowed": [9]}, "and no others"),
        ({"allowed": [5], "excluded": [5]}, "No class"),
    ]:
        with pytest.raises(ValueError, match=cause):
            xcdask.answer(plain, np.eye(3), **asked)


def test_remembered_texts_are_those_that_were_always_coded_alike(model):
    texts = ["C++ tools", "c++  TOOLS", "two ways", "two ways", "", "unweighed", "off the list"]
    labels = ["333", "333", "111", "112", "111", "333", "999"]
    knowing = model.remember(texts, labels, sample_weight=[1, 1, 1, 1, 1, 0, 1])
    asked = pd.Series([" C++ Tools", "C# tools", *texts[3:], *TEST["name"][:300]])
    found, before = (answer(each, asked, top_k=3, precision=0.9) for each in (knowing, model))
    assert found["remembered"].tolist() == [True] + [False] * (len(asked) - 1)
    assert found.iloc[0][["label_1", "title_1", "full"]].tolist() == ["333", TITLES["333"], True]
    pd.testing.assert_frame_equal(found[1:].drop(columns="remembered"), before[1:])
    assert not answer(knowing, asked[:1], excluded=["33"])["remembered"][0]

    expected = ["333", *model.predict(asked)[1:]]
    assert model.predict(asked)[0] != "333"
    assert knowing.predict(asked).tolist() == expected
    assert knowing.predict(dd.from_pandas(asked, npartitions=2)).compute().tolist() == expected
    pd.DataFrame({"name": asked, "code": expected}).to_csv("asked.csv")
    table = xcdask.read_table("asked.csv", model=knowing, label=True)
    assert knowing.predict(table).compute().tolist() == expected
    assert knowing.score(table, table.labels) == 1
    assert xcdask.metrics.evaluate(knowing, table, table.labels)["accuracy"] == 1


def test_the_command_remembers_only_if_asked():
    TRAIN[:40].drop_duplicates("name").to_csv("few.csv", index=False)
    run(f"train few.csv knowing {COLUMNS} --remember --prior 50")
    lines = run("predict knowing few.csv").stdout.splitlines()
    assert lines == [f"{code}\tremembered" for code in pd.read_csv("few.csv")["code"]]
    assert "remembered" not in run("info model").stdout
    Path("rows.svm").write_text(CLEAN)
    assert "needs the files of a table" in refusal("train rows.svm rows --remember")


def test_a_served_or_pickled_model_gives_the_same_answers(model):
    (knowing := model.remember(TEST["name"][:9], TEST["code"][:9])).save("knowing.zip")
    serving, texts = xcdask.ServingModel("knowing.zip"), TEST["name"][:50]
    assert serving.predict(texts).tolist() == knowing.predict(texts).tolist()
    within = TEST["code"].str[0][:50]
    for asked in {"precision": 0.9, "top_k": 2}, {"within": within, "excluded": ["11"]}:
        expected = answer(knowing, texts, **asked)
        for each in serving, pickle.loads(pickle.dumps(serving)):
            pd.testing.assert_frame_equal(pd.DataFrame(each.answer(texts, **asked)), expected)
        again = pickle.loads(pickle.dumps(knowing))
        pd.testing.assert_frame_equal(answer(again, texts, **asked), expected)


def test_reports_and_reasons_carry_titles():
    run("evaluate model test.csv --report report.csv --confusions pairs.csv")
    run("predict model test.csv --reasons 1 --output why.csv")
    run("mislabelled model train.csv --folds 2 --output doubts.csv")
    for file, column, titles in [
        ("report", "label", "title"),
        ("pairs", "predicted", "predicted_title"),
        ("why", "runner_up", "runner_up_title"),
        ("doubts", "suggested", "suggested_title"),
    ]:
        found = pd.read_csv(f"{file}.csv", dtype=str)
        assert found[titles].tolist() == found[column].map(TITLES).tolist() != []


@pytest.mark.parametrize("algorithm", ["one-vs-rest", "top-down"])
@pytest.mark.parametrize("ancestors", ["--levels 1,2", "--hierarchy paths.txt"])
def test_any_algorithm_keeps_the_ancestors_of_numbered_classes(algorithm, ancestors):
    Path("paths.txt").write_text("".join(f"7 {c[0]} {c[:2]} {c}\n" for c in FULL))
    Path("rows.svm").write_text("".join(f"{c} {n}:1\n" for n, c in enumerate(FULL[::3], 1)))
    run(f"train rows.svm rows --algorithm {algorithm} {ancestors}")
    Path("other.svm").write_text("111 1:1\n131 1:1\n")
    figures = json.loads(run("evaluate rows other.svm --json").stdout)
    assert [figures.get(f"level_{n}_accuracy") for n in (1, 2, 3)] == [1, 0.5, None]


def test_two_models_are_compared_with_copies_counted_once(model):
    TRAIN[:150].to_csv("few.csv", index=False)
    run(f"train few.csv old {COLUMNS}")
    figures = json.loads(run("evaluate model test.csv --against old --json").stdout)
    new, old = (each.predict(TEST["name"]) for each in (model, xcdask.load("old")))
    now, before = new == TEST["code"], old == TEST["code"]
    assert figures["changed"] == (new != old).sum() and figures["beyond_chance"]
    assert (figures["better"], figures["worse"]) == ((now & ~before).sum(), (before & ~now).sum())
    copies = TEST[now & ~before].iloc[[0] * 50]
    found = xcdask.metrics.compare(model, xcdask.load("old"), copies["name"], copies["code"])
    assert found == {"changed": 50, "better": 50, "worse": 0, "p_value": 1}


def test_the_plot_has_a_band_for_each_level(model):
    ax = xcdask.plot.coded(model, TEST["name"], TEST["code"])
    assert [band.get_label() for band in ax.collections] == ["full code", "level 2", "level 1"]
    x, y = ax.collections[-1].get_paths()[0].vertices.T
    coded = xcdask.metrics.evaluate(model, TEST["name"], TEST["code"], precision=0.9)["coded"]
    assert y[x == 0.9].max() == pytest.approx(coded)


def test_label_sets_take_no_codes():
    with pytest.raises(ValueError, match="one label a row"):
        pipeline().fit(["a", "b"], [{"111"}, {"111", "112"}], codes=CODES)
