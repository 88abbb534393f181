import pickle
import shutil
import zlib
from collections import Counter
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import xcdask
from tests.texts import products
from xcdask import Pipeline, TextVectorizer, ValidationSearch, WestonWatkinsSVC
from xcdask._io.lazy import delayed_chunks
from xcdask._io.tables import folding, layout, terms

TABLE, NEW = products(), products(40, seed=1)


def pipeline(last=None, **parameters):
    last = last or WestonWatkinsSVC(random_state=0)
    return Pipeline([("text", TextVectorizer(**parameters)), ("svc", last)])


@pytest.fixture(scope="module")
def model():
    return pipeline().fit(TABLE["name"], TABLE["code"])


def same(one, other):
    return one.shape == other.shape and abs(sp.csr_array(one) - other).max() < 1e-6


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Cordless  DRILL,\n3/4-inch", "cordless drill 3 4 inch"),
        ("C++ C# x_y", "c + + c # x_y"),
        ("STRASSE Straße ＡＢ１ ﬁt", "strasse strasse ab1 fit"),
        ("cafe\u0301 caf\xe9\xa0Дрель—ΣΦΥΡΊ", "café café дрель σφυρί"),
        ("हिन्दी किताब، كتاب", "हिन्दी किताब كتاب"),
        ("电钻头、2台", "电 钻 头 电钻 钻头 2 台"),
        ("soft\xadware ❤\ufe0fit Acme™ a\ud800b\0c", "software ❤ it acme tm a b c"),
        (" .\n", ""),
    ],
)
def test_words_in_any_script(text, expected):
    assert terms.words([text]).spelled() == expected.split()


@pytest.mark.parametrize(
    "one, other",
    [
        ("İLAÇ IŞIK", "ilaç ışık"),
        ("5㎏ 20℃", "5kg 20°C"),
        ("a≠b", "a=\u0338b"),
        ("1½", "1 1/2"),
        ("ΐ", "Ι\u0308\u0301"),
    ],
)
def test_two_ways_to_type_a_text_give_the_same_words(one, other):
    assert terms.words([one]).spelled() == terms.words([other]).spelled()


@pytest.mark.slow
def test_every_python_folds_every_character_alike():
    """Python 3.11, 3.12 and 3.13 give this sum. Saved models rely on it."""
    folded = (folding.FOLDINGS[2](f"a{chr(code)}\u0301b") for code in range(128, 0x110000))
    assert zlib.crc32("|".join(folded).encode("utf-8", "surrogatepass")) == 1172483437


def test_a_long_text_has_the_same_words_a_passage_at_a_time(monkeypatch):
    texts = [" ".join(TABLE["name"]), "drill", ""]
    vectorizer = TextVectorizer(word_pairs=False, char_ngrams=(3, 4)).fit(texts)
    whole = vectorizer.transform(texts)
    monkeypatch.setattr(layout, "_PASSAGE", 100)
    assert same(vectorizer.transform(texts), whole)


def test_pairs_mark_the_first_and_last_words():
    pairs = terms.with_pairs(terms.words(["Red, drill", "", "saw"]))
    assert pairs.spelled() == ["red", " red", "drill", "red drill", "drill ", "saw", " saw", "saw "]
    assert pairs.indptr.tolist() == [0, 5, 5, 8]


@settings(deadline=None, max_examples=60)
@given(st.lists(st.text("+aB é电😀\n", max_size=12), max_size=4), st.integers(1, 3))
def test_ngrams_are_those_of_scikit_learn(texts, shortest):
    found = terms.ngrams(terms.words(texts), shortest, 3)
    analyse = CountVectorizer(analyzer="char_wb", ngram_range=(shortest, 3), lowercase=False)
    for row, text in enumerate(texts):
        expected = analyse.build_analyzer()(" ".join(terms.words([text]).spelled()))
        assert Counter(found.spelled()[found.indptr[row] : found.indptr[row + 1]]) == Counter(
            expected
        )


def test_hashes_are_fnv_1a_and_spread_as_chance_would():
    published = 0x85944171F73967E8  # of "foobar"
    assert terms.words(["foobar"]).columns(2**30)[0] == (published ^ published >> 32) % 2**30
    columns = terms.words([f"w{n}" for n in range(2**16)]).columns(2**16)
    assert len(set(columns)) / 2**16 == pytest.approx(1 - 1 / np.e, abs=0.02)


def test_words_are_weighted_as_by_scikit_learn():
    texts = [*TABLE["name"], "red red red drill"]
    ours = TextVectorizer(word_pairs=False, char_ngrams=None).fit_transform(texts)
    theirs = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    assert same(ours @ ours.T, theirs @ theirs.T)


def test_rows_have_length_one_unless_there_is_no_text(model):
    rows = model[0].transform(["red drill", "never seen", "", None, np.nan, pd.NA])
    np.testing.assert_allclose((rows**2).sum(axis=1), [1, 1, 0, 0, 0, 0], atol=1e-6)
    assert model[0].transform([]).shape == (0, rows.shape[1])


def test_only_short_texts_get_pairs_and_ngrams():
    frame = pd.DataFrame({"name": TABLE["name"], "story": (TABLE["name"] + " ") * 11})
    assert TextVectorizer().fit(frame)._features.layout.texts == (
        ("name", True, (3, 4)),
        ("story", False, None),
    )


def test_the_order_of_the_rows_chooses_nothing():
    names = ["a long story " * 400] * 200 + TABLE["name"].tolist() * 100
    frame = pd.DataFrame({"name": names, "vector": [None] * 12_000 + [np.arange(3.0)] * 200})
    found = [TextVectorizer("name", "vector").fit(each) for each in (frame, frame[::-1])]
    for each in found:
        assert each._features.layout[:2] == ((("name", True, (3, 4)),), (("vector", 3),))
    assert same(*(each.transform(frame[::50]) for each in found))


@pytest.mark.parametrize("outlier", [9999999, -1e30])
@pytest.mark.parametrize("n_outliers", [1, 8])
@pytest.mark.parametrize("kind", ["prices", "mostly zeros", "years", "vectors"])
def test_outliers_do_not_flatten_a_column(kind, n_outliers, outlier):
    random = np.random.default_rng(0)
    values = {
        "prices": random.lognormal(3, 0.5, 400),
        "mostly zeros": random.uniform(5, 9, 400) * (np.arange(400) % 4 == 0),
        "years": random.integers(2020, 2024, 400),
        "vectors": random.normal(size=(400, 4)),
    }[kind]
    clean = pd.DataFrame({"name": "drill", "x": [*values]})
    dirty = pd.concat([clean, clean[:n_outliers].assign(x=[values[0] * 0 + outlier] * n_outliers)])
    rows = [TextVectorizer("name", "x").fit(each).transform(clean) for each in (clean, dirty)]
    assert abs(rows[0] - rows[1]).max() < 1e-5


@pytest.mark.parametrize(
    "labels",
    [
        TABLE["code"],
        TABLE["code"].tolist(),
        TABLE["code"].str[:1],
        TABLE["code"].astype("category").cat.codes.to_numpy(),
    ],
)
@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: dd.from_pandas(frame, 2)])
def test_the_labels_are_never_read_as_a_text(labels, form):
    with pytest.raises(ValueError, match="'code' of X gives the labels away"):
        pipeline().fit(form(TABLE), labels)
    assert pipeline().fit(form(TABLE[["sku", "name"]]), labels).score(TABLE, labels) == 1


@pytest.mark.parametrize("form", [pl.from_pandas, pa.table])
def test_frames_of_polars_and_arrow(form, model):
    frame = TABLE.assign(size=[[row, 1.0] for row in range(120)])
    theirs = pipeline(text="name", numbers="size").fit(form(frame), form(frame)["code"])
    ours = pipeline(text="name", numbers="size").fit(frame, frame["code"])
    assert (theirs.decision_function(form(frame)) == ours.decision_function(frame)).all()
    for X in (form(NEW), form(NEW)["name"]):
        assert model.predict(X).tolist() == NEW["code"].tolist()


def test_set_output_changes_nothing():
    fitted = pipeline().set_output(transform="pandas").fit(TABLE["name"], TABLE["code"])
    assert fitted.score(NEW["name"], NEW["code"]) == 1


def test_every_kind_of_input_gives_the_same_rows(monkeypatch):
    expected = TextVectorizer().fit_transform(TABLE["name"].tolist())
    monkeypatch.setattr(layout, "_BATCH_TERMS", 1000)
    monkeypatch.setattr(xcdask._estimators.text, "_CHUNK_ROWS", 50)
    for X in (TABLE["name"], TABLE[["name"]], TABLE["name"].to_numpy(str), (*TABLE["name"],)):
        assert same(TextVectorizer().fit_transform(X), expected)
    lazy = dd.from_pandas(pd.concat([TABLE.assign(sku="")[:60], TABLE], ignore_index=True), 3)
    lazy = lazy[lazy["sku"] != ""]
    rows = TextVectorizer("name").fit_transform(lazy)
    assert rows.chunks[0] == (0, 60, 60) and same(rows.compute(), expected)


def test_a_saved_model_takes_texts(model, tmp_path):
    model.save(tmp_path)
    for each in (xcdask.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert each.predict(["Cordless drills", "hamer"]).tolist() == ["007", "NA"]
        assert (each.decision_function(NEW) == model.decision_function(NEW["name"])).all()
        assert each.predict(NEW.rename(columns={"name": " Name"})).tolist() == NEW["code"].tolist()
    assert clone(xcdask.load(tmp_path)).fit(NEW["name"], NEW["code"]).score(NEW, NEW["code"]) == 1
    assert "3 to 4 characters" in model[0]._repr_html_()


def test_a_frozen_model_scores_as_it_did(tmp_path):
    """Its hashes, and what it takes for a word, may never change."""
    shutil.unpack_archive(
        Path(__file__).parents[1] / "frozen/text-1.tar.xz", tmp_path, filter="data"
    )
    rows = pd.read_json(tmp_path / "rows.jsonl", lines=True)
    scores = xcdask.load(tmp_path / "model.zarr").decision_function(rows)
    np.testing.assert_allclose(scores, rows["scores"].tolist(), atol=1e-4)


def test_answers_go_back_to_a_dask_frame(model, tmp_path):
    dd.from_pandas(NEW, 8).to_parquet(tmp_path)
    read = dd.read_parquet(tmp_path)  # whose partitions the optimiser fuses
    for frame in (read, read[read["code"] != "NA"].shuffle("sku"), read.set_index("sku")):
        answered = frame.assign(answer=model.predict(frame["name"]))[["code", "answer"]].compute()
        assert len(answered) >= 30 and answered["answer"].tolist() == answered["code"].tolist()
    labels, scores = model.predict_top_k(read["name"], k=2)
    # Chunk by chunk: with array.query-planning, Dask cannot yet join those of unknown sizes.
    chunks = [chunk.compute() for chunk in delayed_chunks(labels)]
    assert np.concatenate(chunks)[:, 0].tolist() == NEW["code"].tolist()


def test_a_shuffled_frame_trains_and_is_answered_on_a_cluster():
    frame = dd.from_pandas(TABLE, 3).shuffle("sku")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    fitted = pipeline().fit(frame["name"], frame["code"])
    with Client(processes=False, n_workers=1, **loopback):
        answered = frame.assign(answer=fitted.predict(frame)).compute()
    assert answered["answer"].tolist() == answered["code"].tolist()


@pytest.mark.parametrize("outside", [True, False])
def test_a_search_and_a_pipeline_hold_each_other_and_save(outside, tmp_path):
    def search(estimator):
        return ValidationSearch(estimator, [0.1, 1], gamma=[0, 0.5], random_state=0)

    whole = search(pipeline()) if outside else pipeline(search(WestonWatkinsSVC()))
    whole.fit(TABLE["name"], TABLE["code"]).save(tmp_path)
    assert len((whole if outside else whole[-1]).results_) == 4
    assert xcdask.metrics.evaluate(whole, NEW, NEW["code"])["accuracy"] == 1
    assert whole.score(NEW["name"], NEW["code"]) == 1
    loaded = xcdask.load(tmp_path)
    assert (loaded.predict_top_k(NEW)[1] == whole.predict_top_k(NEW["name"])[1]).all()


def test_no_column_of_numbers_swamps_the_rest():
    random = np.random.default_rng(0)
    frame = TABLE.assign(price=random.normal(1e9, 1e6, 120), same=0.1)
    frame["vector"] = list(random.normal(5, 1e-3, (120, 64)))
    text = TextVectorizer("name", ["price", "same", "vector"]).fit(frame)
    frame.loc[0, "price"], frame.loc[1, "price"] = 1e30, np.nan
    rows, first = text.transform(frame), text._features.layout.text_width
    squares = rows[:, first:].toarray() ** 2
    np.testing.assert_allclose((rows**2).sum(axis=1), 1, atol=1e-6)
    assert 0.01 < squares[2:, 0].mean() < 0.03 and 0.25 < squares[:, 4:].sum(axis=1).mean() < 0.35
    assert squares[0, 0] < 0.2 and squares[1, 0] == 0 < squares[1, 1] and not squares[:, 2].any()


def test_numbers_decide_what_the_text_cannot_and_are_saved(tmp_path):
    sizes = np.tile([100.0, 900.0], 60)
    frame = TABLE.assign(size=sizes, code=TABLE["code"] + np.tile(["S", "L"], 60))
    pipeline(numbers="size", text=["name"]).fit(frame, frame["code"]).save(tmp_path)
    new = pd.DataFrame({"size": [50, 1000], "name": "red drill"})
    assert xcdask.load(tmp_path).predict(new).tolist() == ["007S", "007L"]
    with pytest.raises(ValueError, match="DataFrame with the columns 'name', 'size'"):
        xcdask.load(tmp_path).predict(["red drill"])


@pytest.mark.parametrize(
    "X, message",
    [
        ("red drill", "single text"),
        (sp.csr_array((2, 2**22)), "takes texts"),
        (["drill", 7], "holds 7, which is not text"),
        ([["red", "drill"]], "not text"),
        (NEW[["sku", "code"]], "no column 'name'. Its columns are 'sku', 'code'"),
    ],
)
def test_what_is_not_text_is_refused(model, X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.predict(X)


@pytest.mark.parametrize(
    "parameters",
    [{"char_ngrams": (4, 3)}, {"char_ngrams": 3}, {"word_pairs": "no"}, {"n_buckets": 0}],
)
def test_bad_parameters_are_refused(parameters):
    with pytest.raises((TypeError, ValueError), match=next(iter(parameters))):
        TextVectorizer(**parameters).fit(["drill"])
