import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xcdask
from tests.test_cli import CLEAN, refusal, run
from tests.texts import products
from xcdask._io.readers import pieces

TABLE, NEW = products(), products(40, seed=1)
COLUMNS = "--text name --label code --id sku --seed 0"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    TABLE.to_csv(folder / "train.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    run(f"train {folder}/train.csv {folder}/model {COLUMNS}")
    (folder / "rows.svm").write_text(CLEAN)
    run(f"train {folder}/rows.svm {folder}/plain")
    return folder


@pytest.fixture(autouse=True)
def files(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in trained.iterdir():
        Path(path.name).symlink_to(path)


def answers(name="answers.csv"):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def scores(model, X=NEW):
    return xcdask.load(model).decision_function(X)


def test_the_model_remembers_its_columns():
    assert run("predict model new.csv").stdout.splitlines() == NEW["code"].tolist()
    assert json.loads(run("evaluate model new.csv --json").stdout)["accuracy"] == 1
    facts = json.loads(run("info model --json").stdout)
    assert (facts["text"], facts["label"], facts["id"]) == (["name"], "code", "sku")


def test_the_command_trains_the_model_that_python_does():
    steps = [("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC(random_state=0))]
    fitted = xcdask.Pipeline(steps).fit(TABLE["name"], TABLE["code"])
    np.testing.assert_allclose(scores("model"), fitted.decision_function(NEW), atol=1e-5)


def test_answers_have_their_ids_in_the_order_of_the_input(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 300)
    table = NEW.assign(name=[None, *NEW["name"][1:]])
    table.to_csv("gap.csv.gz", index=False)
    assert not run("predict model gap.csv.gz --top-k 2 --scores --output answers.csv").stdout
    found = answers()
    assert list(found) == ["sku", "label_1", "score_1", "label_2", "score_2"]
    assert found["sku"].tolist() == NEW["sku"].tolist()
    assert found["label_1"].tolist()[1:] == NEW["code"].tolist()[1:]
    np.testing.assert_allclose(found["score_1"].astype("f4"), scores("model", table).max(axis=1))


def test_parquet_in_and_out_with_other_names_and_integer_ids():
    ids = 2**62 + np.arange(40)
    pd.DataFrame({"n": ids, "title": NEW["name"].astype("category")}).to_parquet("new.parquet")
    run("predict model new.parquet --text title --id n --output answers.parquet")
    found = pd.read_parquet("answers.parquet").to_dict("list")
    assert found == {"n": ids.tolist(), "label_1": NEW["code"].tolist()}
    result = run("predict model new.parquet --text title --output answers.csv")
    assert "lacks the column 'sku'" in result.stderr and list(answers()) == ["label_1"]


def test_a_url_and_standard_input():
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        NEW.to_parquet("new.parquet")
        urls = [f"http://127.0.0.1:{server.server_port}/new.{end}" for end in ("csv", "parquet")]
        lines = NEW.to_json(orient="records", lines=True)
        found = run(["predict", "model", *urls, "-"], lines).stdout
        server.shutdown()
    assert found.splitlines() == NEW["code"].tolist() * 3


def test_a_converted_table_stands_for_the_table():
    for name in ("train", "new"):
        run(f"convert {name}.csv {name}.zarr --text name --label code --id sku")
    assert xcdask.from_zarr("new.zarr")[1].compute().tolist() == NEW["code"].tolist()
    run("train train.zarr again --seed 0")
    assert (scores("again") == scores("model")).all()
    run("predict again new.zarr --output answers.csv")
    assert answers().to_numpy().tolist() == NEW[["sku", "code"]].to_numpy().tolist()
    run("convert new.csv words.zarr --text name --no-labels --char-ngrams none")
    assert "other columns, pairs or n-grams" in refusal("predict model words.zarr")
    assert "give --text when the table is read" in refusal("train train.zarr other --text sku")


def test_several_columns_weights_and_rows_without_a_label():
    sizes = np.tile([1, 9], 60)
    table = TABLE.assign(
        maker="acme",
        size=[f"[{size}, 0]" for size in sizes],
        code=TABLE["code"] + sizes.astype(str),
    )
    wrong = table.assign(code="wrong", weight=0)
    rows = [table.assign(weight=1), table[:3].assign(code=" "), wrong, wrong]
    pd.concat(rows).to_csv("wide.tsv", sep="\t", index=False)
    columns = "--text name --text maker --numbers size --label code --weight weight"
    result = run(f"train wide.tsv wide {columns} -C 1,10")
    assert "3 of them, from " in result.stderr and "wide.tsv, row 121 of" in result.stderr
    table.assign(size=[[size, 0] for size in sizes]).to_parquet("wide.parquet")
    found = run("predict wide wide.parquet --text maker --text name").stdout
    assert found.splitlines() == table["code"].tolist()


def test_label_sets_from_texts_and_from_lists():
    sets = [[code, "red"][: 1 + ("red" in name.split())] for _, name, code in TABLE.to_numpy()]
    TABLE.assign(code=["", *map(" | ".join, sets[1:])]).to_csv("sets.csv", index=False)
    TABLE.assign(code=sets).to_parquet("sets.parquet")
    assert not run(f"train sets.csv sets {COLUMNS} --label-separator |").stderr
    assert xcdask.load("sets").classes_.tolist() == sorted([*{*TABLE["code"]}, "red"])
    assert json.loads(run("evaluate sets sets.parquet --json").stdout)["recall_at_3"] == 1
    run("predict sets sets.csv --output answers.csv")
    expected = xcdask.load("sets").predict(TABLE)
    assert answers()["labels"].tolist() == [*map("|".join, expected)] and ("NA", "red") in {
        *expected
    }
    run(f"train sets.parquet lists {COLUMNS}")
    assert xcdask.load("lists").predict(TABLE).tolist() == expected.tolist()
    TABLE.assign(code=sets).to_csv("printed.csv", index=False)
    assert "a printed list" in refusal(f"train printed.csv m {COLUMNS} --label-separator ,")


@pytest.mark.slow
def test_from_a_table_to_a_queue_for_review():
    table = pd.concat([TABLE, TABLE[TABLE["code"] == "NA"]])
    table.to_csv("more.csv", index=False)
    found = run(f"train more.csv sure {COLUMNS} --calibrate --prior 0.02,0.05")
    assert "C 1, gamma 0, prior 0.02: validation accuracy 1.0000  (chosen)" in found.stderr
    new = NEW.assign(name=["", *NEW["name"][1:]], code=["=x", *NEW["code"][1:]])
    new.to_csv("odd.csv", index=False)
    labels, chances = xcdask.load("sure").predict_top_k(new, 1, probabilities=True)
    assert labels[0] == "NA" and chances[0] < 0.5 < chances[1:].min()

    run("predict sure odd.csv --top-k 2 --min-probability 0.5 --output answers.csv")
    found = answers()
    assert list(found) == ["sku", "label_1", "probability_1", "label_2", "probability_2"]
    assert found["label_1"].tolist() == ["", *NEW["code"][1:]] and {*found["label_2"]} == {""}
    np.testing.assert_allclose(found["probability_1"].astype("f4"), chances[:, 0], rtol=1e-5)
    lines = run("predict sure odd.csv --min-probability 0.5").stdout.splitlines()
    assert lines == found["label_1"].tolist()
    assert run("predict sure odd.csv --probabilities").stdout.startswith(f"NA\t{chances[0, 0]:.6g}")

    line = (
        "evaluate sure odd.csv --json --precision 0.8 --report classes.csv --confusions wrong.csv"
    )
    figures = json.loads(run(line).stdout)
    assert figures["accepted"] == np.mean(chances >= figures["threshold"]) > 0.9
    assert figures["accepted_rows"] == new["name"][chances[:, 0] >= figures["threshold"]].nunique()
    assert answers("wrong.csv").to_numpy().tolist() == [["'=x", "NA", "1"]]
    assert answers("classes.csv").iloc[-1].tolist() == ["'=x", "1", "0", "0", "0", "0"]


@pytest.mark.slow
def test_safe_answers_need_no_number_copied_by_hand():
    products(400).assign(shop=np.arange(400) % 100).to_csv("more.csv", index=False)
    run(f"train more.csv sure {COLUMNS} --calibrate")
    NEW.assign(name=["?", *NEW["name"][1:]]).to_csv("odd.csv", index=False)
    run("predict sure odd.csv --precision 0.95 --output answers.csv")
    found = answers()["label_1"]
    assert found[0] == "" and (found == NEW["code"]).sum() == (found != "").sum() > 30
    assert "would give one" in refusal("predict sure missing.csv --precision 0.995")
    assert run("predict sure odd.csv --precision 0.995 --confidence 0.3").stdout
    run(f"convert more.csv shops.zarr {COLUMNS.removesuffix(' --seed 0')} --group shop")
    assert "validation accuracy" in run("train shops.zarr grouped -C 1,2").stderr
    run("train train.csv later --text name --label code --calibrate --validation new.csv")
    assert xcdask.load("later")[-1]._fitted.evidence.n_rows == NEW["name"].nunique()
    assert "needs --calibrate" in refusal(f"train more.csv m {COLUMNS} --group shop")


def test_a_model_from_python_with_numbers_for_classes():
    numbers = NEW.assign(code=NEW["code"].map(len))
    steps = [("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC())]
    xcdask.Pipeline(steps).fit(list(numbers["name"]), numbers["code"]).save("python")
    numbers.to_csv("numbers.csv", index=False)
    assert "as in --text COLUMN" in refusal("predict python numbers.csv")
    figures = run("evaluate python numbers.csv --text name --label code --json").stdout
    assert json.loads(figures)["accuracy"] == 1
    assert "classes are numbers" in refusal("evaluate python new.csv --text name --label code")


def test_libsvm_rows_may_be_answered_in_a_file_too():
    run("predict plain rows.svm --output answers.csv")
    assert answers().to_dict("list") == {"label_1": ["7", "12", "7"]}


def test_reasons_are_those_of_explain():
    run("predict model new.csv --reasons 2 --output answers.csv")
    for (_, label, runner_up, reasons), why in zip(
        answers().to_numpy(), xcdask.load("model").explain(NEW), strict=True
    ):
        (first, most), (second, _), *_ = why.parts.items()
        assert (label, runner_up) == why[:2] and reasons.count(",") == 1
        assert reasons.startswith(f"{first} ({most:+.2f}), {second} (")


def test_doubtful_labels_come_with_their_ids():
    TABLE.assign(code=[*TABLE["code"][:9], TABLE["code"][10], *TABLE["code"][10:]]).to_csv(
        "odd.csv"
    )
    assert TABLE["code"][9] != TABLE["code"][10]
    run("mislabelled model odd.csv --folds 3 --seed 0 --output answers.csv")
    assert answers().iloc[0, :4].tolist() == ["10", "00009", TABLE["code"][10], TABLE["code"][9]]
    assert run("mislabelled model odd.csv -n 1").stdout.startswith("10\t00009\t")
    answers("odd.csv").pipe(lambda odd: odd.assign(code=["", *odd["code"][1:]])).to_csv("gaps.csv")
    assert run("mislabelled model gaps.csv -n 1").stdout.startswith("10\t00009\t")


def test_a_pruned_copy_and_a_plan():
    run("prune model small.zip --threshold 0.02")
    weights = [
        json.loads(run(f"info {m} --json").stdout)["weights"] for m in ("model", "small.zip")
    ]
    assert weights[1] == xcdask.load("model").prune(0.02)[-1].coef_.nnz < weights[0]
    assert run("predict small.zip new.csv").stdout.splitlines() == NEW["code"].tolist()
    assert "tasks a round" in run(f"train train.csv planned {COLUMNS} --plan").stdout
    assert not Path("planned").exists()


def test_the_input_is_not_replaced_through_a_link():
    Path("folder").mkdir()
    Path("link").symlink_to("folder")
    NEW.to_csv("folder/a.csv", index=False)
    for data in ("link/a.csv", "link"):
        assert "part of the input" in refusal(
            f"predict model {data} --output folder/a.csv --overwrite"
        )
    with pytest.raises(ValueError, match="part of the input"):
        table = xcdask.read_table("link/a.csv", "name")
        xcdask.write_answers(xcdask.load("model"), table, "folder/a.csv", overwrite=True)


def test_guarded_cells_are_counted_once():
    NEW.assign(sku=["=1+1", "@a", *NEW["sku"][2:]]).to_csv("odd.csv", index=False)
    (warning,) = run("predict model odd.csv --output answers.csv").stderr.splitlines()
    assert "2 cell(s) got an apostrophe" in warning and "Parquet" in warning


@pytest.mark.parametrize(
    "line, message",
    [
        ("train train.csv m", "as in --text COLUMN. Its columns are 'sku', 'name', 'code'."),
        ("convert new.parquet m", "as in --text COLUMN. Its columns are 'sku', 'name', 'code'."),
        ("train train.csv m --text name", "as in --label COLUMN"),
        ("train train.csv m --text title --label code", "no column 'title'. Its columns are"),
        ("train train.csv m --text code --label code", "cannot be features too"),
        (f"train train.csv m {COLUMNS} --numbers name", "row 1 of the data: column 'name' holds"),
        (f"train train.csv m {COLUMNS} --weight code", "but a weight is a number"),
        (f"train train.csv m {COLUMNS} --ignore-features 0", "for LIBSVM files"),
        (f"train train.csv m {COLUMNS} --char-ngrams 5,3", "--char-ngrams must be"),
        ("predict model new.csv --text name --text sku", "takes 1 column(s) of texts"),
        ("predict model new.csv --id serial --output a.csv", "no column 'serial'"),
        ("predict model new.csv --output new.csv --overwrite", "part of the input"),
        ("predict model new.csv --output train.csv", "pass --overwrite"),
        ("predict model new.csv --output a.xlsx", "must end in .csv, .tsv or .parquet"),
        ("predict model new.csv --output nowhere/a.csv", "cannot be written"),
        ("predict model new.csv --min-probability 0.9", "train it with --calibrate"),
        ("predict model new.csv --min-probability 90", "--min-probability must be between 0"),
        ("evaluate model new.csv --precision 0.9", "train it with --calibrate"),
        ("evaluate model new.csv --report a.csv --confusions a.csv", "a file each"),
        (f"train train.csv m {COLUMNS} --prior -1", "--prior must be finite, and not negative"),
        ("predict model new.csv --id sku --id code", "only once"),
        ("predict model new.csv --encoding klingon", "is unknown"),
        ("predict plain new.csv --text name", "takes no table"),
    ],
)
def test_refusals(line, message):
    NEW.to_parquet("new.parquet")
    before = sorted(Path().iterdir())
    assert message in refusal(line)
    assert sorted(Path().iterdir()) == before
