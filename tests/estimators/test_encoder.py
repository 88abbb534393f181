"""With the real encoder, where it can be had."""

import json
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import xcdask
from tests.test_cli import refusal, run
from tests.texts import products
from xcdask._io.tables import encoder

pytestmark = pytest.mark.slow

NAME = "sentence-transformers/all-MiniLM-L6-v2"
KINDS = {
    "animal": ["dog", "cat", "horse", "rabbit"],
    "vehicle": ["truck", "car", "bus", "tractor"],
    "fruit": ["apple", "pear", "plum", "cherry"],
}
TRAIN = pd.DataFrame(
    [(w, k) for k, words in KINDS.items() for w in words], columns=["name", "code"]
)
NEW = ["puppy", "lorry", "mango"]


@pytest.fixture(scope="module")
def folder():
    try:
        return encoder._located(NAME, None)
    except (ImportError, OSError) as error:
        pytest.skip(str(error))


def pipeline(last=None, **options):
    text = xcdask.TextVectorizer(**{"embed": NAME} | options)
    return xcdask.Pipeline([("text", text), ("svc", last or xcdask.WestonWatkinsSVC())])


@pytest.fixture(scope="module")
def model(folder):
    return pipeline().fit(TRAIN["name"], TRAIN["code"])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    pd.DataFrame({"name": NEW}).to_csv("new.csv", index=False)


def test_words_that_training_never_saw_are_known_by_their_meaning(model):
    assert model.predict(NEW).tolist() == [*KINDS]
    for why in model.explain(NEW):
        assert next(iter(why.parts)) == "(encoder)"
        assert sum(why.parts.values()) == pytest.approx(why.margin, abs=1e-5)


def test_the_vectors_are_the_mean_of_the_tokens(folder):
    import onnxruntime

    tokens, found = {"a cordless drill": "a cord ##less drill", "Café " * 9: "cafe " * 9}, []
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
    vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    for each in tokens.values():
        ids = np.array([[vocabulary[token] for token in f"[CLS] {each} [SEP]".split()]])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        found.append((mean := session.run(None, inputs)[0][0].mean(axis=0)) / np.linalg.norm(mean))
    np.testing.assert_allclose(encoder.Encoder.find(NAME).encode([*tokens]), found, atol=1e-5)


def test_odd_texts_get_rows_of_length_one(model):
    rows = model[0].transform(["", None, "\ud800", "word " * 200_000, "word " * 300_000])
    np.testing.assert_allclose(rows.power(2).sum(axis=1), 1, rtol=1e-5)
    assert rows[:2].nnz == 2


@pytest.mark.parametrize("form", ["table", "list", "dask"])
def test_each_distinct_text_is_encoded_once(folder, form, monkeypatch):
    counts, encode, table = Counter(), encoder.Encoder.encode, products(400)
    table["name"] += [f" {n % 3}" for n in range(len(table))]
    monkeypatch.setattr("xcdask._io.readers.pieces.PIECE_LENGTH", 3000)
    monkeypatch.setattr("xcdask._estimators.text._CHUNK_ROWS", 100)
    monkeypatch.setattr("xcdask._estimators.embedding._TASK_TEXTS", 30)
    monkeypatch.setattr(encoder.Encoder, "encode", lambda *a: counts.update(a[1]) or encode(*a))
    table.to_csv("table.csv", index=False)
    X = {
        "table": xcdask.read_table("table.csv", "name"),
        "list": table["name"].tolist(),
        "dask": dd.from_pandas(table["name"], npartitions=4),
    }[form]
    fitted = pipeline(xcdask.ValidationSearch(xcdask.WestonWatkinsSVC(), [0.5, 1]))
    fitted.fit(X, table["code"])
    assert counts == Counter({*table["name"], "text"}) and len(counts) < len(table)
    if form == "table":
        kept = fitted[0].transform(X).compute()
        assert abs(kept[:50] - fitted[0].transform(table["name"][:50])).max() < 1e-5


def test_workers_encode_and_predict(folder):
    texts = dd.from_pandas(TRAIN["name"], npartitions=2)
    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        fitted = pipeline().fit(texts, TRAIN["code"])
        assert client.run_on_scheduler(
            lambda dask_scheduler: "encode" in dask_scheduler.task_prefixes
        )
        assert fitted.predict(dd.from_pandas(pd.Series(NEW))).compute().tolist() == [*KINDS]


def test_a_saved_model_finds_its_encoder_again_and_refuses_another(folder):
    shutil.copytree(folder, "first")
    run("train train.csv model --text name --label code --embed first")
    assert json.loads(run("info model --json").stdout)["encoder"] == str(Path("first").resolve())
    assert run("predict model new.csv").stdout.split() == [*KINDS]
    Path("first").rename("second")
    assert "give its folder as --embed" in refusal("predict model new.csv")
    assert run("predict model new.csv --embed second").stdout.split() == [*KINDS]
    serving = pickle.loads(pickle.dumps(xcdask.ServingModel("model", embed="second")))
    assert serving.predict(NEW).tolist() == [*KINDS]
    with Path("second/tokenizer.json").open("a") as file:
        file.write(" ")
    with pytest.raises(ValueError, match="another encoder"):
        xcdask.ServingModel("model", embed="second")


def test_a_server_needs_no_network_once_the_encoder_is_in_the_cache(model, monkeypatch):
    model.save("model.zip")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    program = "import xcdask; print(*xcdask.ServingModel('model.zip').predict(['lorry']))"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"vehicle\n"


def test_too_little_memory_is_refused(folder):
    with pytest.raises(ValueError, match="the encoder needs 3"):
        pipeline(memory_limit="200MB").fit(TRAIN["name"], TRAIN["code"])


def test_an_encoder_that_cannot_be_had_is_refused_before_the_data_is_read(folder, monkeypatch):
    line = "train absent.csv model --text name --label code --embed"
    Path("empty").mkdir()
    assert "no encoder in ONNX form" in refusal(f"{line} empty")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "cannot be downloaded" in refusal(f"{line} nobody/nothing")
    monkeypatch.setitem(sys.modules, "fastembed", None)
    assert "needs the `embed` extra" in refusal(f"{line} {NAME}")
