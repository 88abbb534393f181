"""What `xcdask predict` reads and prints."""

import json
import os

import numpy as np
import pandas as pd

import xcdask
from tests.test_cli import X, clean_model, files, refusal, run, write, y  # noqa: F401
from xcdask._estimators import answers
from xcdask._io.chunks import row_chunks


def test_a_label_never_breaks_a_line_or_a_field():
    xcdask.WestonWatkinsSVC().fit(np.eye(2), ["a\nb", "c\td\x1b\u2028"]).save("model")
    write("rows.svm", "0:1\n")
    assert run("predict model rows.svm --top-k 9").stdout == "a\\nb\tc\\td\\x1b\\u2028\n"


def test_an_escape_is_not_printed_as_the_same_letters_in_a_label_are():
    xcdask.WestonWatkinsSVC().fit(np.eye(2), ["a\tb", r"a\tb"]).save("model")
    assert run("predict model -", "0:1\n1:1\n").stdout.splitlines() == [r"a\tb", r"a\\tb"]


def test_rows_may_come_through_a_pipe():
    reader, writer = os.pipe()
    with open(reader):
        with open(writer, "w") as pipe:
            pipe.write("1:1\n2:1\n\n")
        result = run(f"predict clean-model /dev/fd/{reader}")
    assert result.stdout == "7\n12\n" and not result.stderr


def test_predictions_stream_in_order(monkeypatch):
    monkeypatch.setattr(answers, "total_threads", lambda: 2)
    model, rows, reads = xcdask.WestonWatkinsSVC(tol=0.5).fit(X, y), row_chunks(X, 200), []
    rows = rows.map_blocks(lambda chunk: reads.append(1) or chunk, meta=rows._meta)
    chunks = answers.answer_tables(
        answers.put_to(model, answers.Question()), model, rows, None, False
    )
    first = next(chunks)
    assert len(reads) == 2 < rows.numblocks[0]
    labels = [label for each in [first, *chunks] for label in each["label_1"].to_pylist()]
    assert labels == model.predict(X).tolist()
    assert len(reads) == rows.numblocks[0]


def test_label_sets_from_a_libsvm_file():
    write("tags.svm", "a,b 1:1\nb,c 2:1\n 3:1\nc 4:1\n" * 5)
    assert "sets of text" in run("convert tags.svm tags --multilabel all").stdout
    assert "weston-watkins" in refusal("train tags other --algorithm top-k")
    found = run("train tags model -C 1,10 --scoring ndcg_at_2 --class-weight a=1 --seed 0")
    assert found.stderr.count("validation ndcg_at_2") == 2
    assert run("predict model tags.svm").stdout == "a\tb\nb\tc\n\nc\n" * 5
    assert run("predict model tags --top-k 1").stdout.split()[3] == "c"
    assert "give --top-k" in refusal("predict model tags --scores")
    for data in ("tags", "tags.svm"):
        figures = json.loads(run(f"evaluate model {data} --json").stdout)
        assert (figures["micro_f1"], figures["precision_at_1"]) == (1, 0.75)
    run("predict model tags --output sets.parquet")
    sets = pd.read_parquet("sets.parquet")["labels"][:4]
    assert [*map(list, sets)] == [["a", "b"], ["b", "c"], [], ["c"]]


def test_sets_of_numbers_in_a_csv_file():
    write("tags.svm", "7,12 1:1\n3 2:1\n")
    run("train tags.svm model --multilabel all --class-weight 7=1")
    run("predict model tags.svm --output sets.csv")
    assert pd.read_csv("sets.csv", dtype=str)["labels"].tolist() == ["7|12", "3"]
    xcdask.WestonWatkinsSVC().fit(np.eye(3), [[], ["a|b", "c"], ["d"]]).save("bars")
    assert "write Parquet" in refusal("predict bars tags.svm --output bars.csv")


def test_ids_are_refused_only_if_the_answers_have_a_column_of_their_name():
    write("table.csv", "full,label_1,name,code\na,b,red car,x\nc,d,green apple,y\n")
    for name in ("full", "label_1"):
        run(f"train table.csv {name} --text name --label code --id {name}")
    run("predict full table.csv --top-k 1 --output answers.csv")
    assert pd.read_csv("answers.csv").to_dict("list") == {"full": ["a", "c"], "label_1": ["x", "y"]}
    assert "rename the ids" in refusal("predict label_1 table.csv --top-k 1 --output other.csv")
    assert not os.path.exists("other.csv")
