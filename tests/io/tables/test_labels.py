"""Labels as other programs write them."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import xcdask
from tests.tables import column, read, write
from tests.test_cli import refusal, run

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def labels(*cells, **options):
    lines = "".join(f'w{row},"{cell}"\n' for row, cell in enumerate(cells))
    return [label for _, label in read(write("table.csv", "text,label\n" + lines), **options)]


def json_labels(*cells, **options):
    lines = "".join(f'{{"text": "a", "label": {cell}}}\n' for cell in cells)
    return [label for _, label in read(write("table.jsonl", lines), **options)]


def test_whole_numbers_lose_the_point_that_pandas_gave_them():
    assert labels("101.0", "202", "-3.0") == json_labels("101.0", 202, -3.0) == ["101", "202", "-3"]
    assert labels("101.0", "101,00", "101", "other") == ["101", "101", "101", "other"]
    assert labels("4.3211501E7", "1e+05", "7.0") == ["43211501", "100000", "7"]
    for typed in (
        ["1.0", "1.10", "1"],
        ["007", "7.0"],
        ["1.0", "two"],
        ["1.00", "2"],
        ["1E+10", "7"],
    ):
        assert labels(*typed) == typed


def test_what_cannot_be_seen_makes_no_class():
    with pytest.warns(UserWarning, match="left out: 1 of them, from .*row 4 of"):
        found = labels("café", "cafe\u0301 ", "\xa0café\u200b", " ", "thé")
    assert found == ["café", "café", "café", "thé"]


def test_labels_that_look_alike_stay_apart_with_a_warning():
    with pytest.warns(UserWarning, match="'a  b' and 'a b'; 'TOOLS' and 'tools'"):
        assert len({*labels("tools", "TOOLS", "a b", "a  b")}) == 4


@pytest.mark.parametrize("separator", [None, ",", "|"])
@pytest.mark.parametrize(
    "cells",
    [
        ("[c]", "[a, b]"),
        ("c", "['a', 'b']"),
        ("['a']", "['b']"),
        ("(2,)", "(1, 2)"),
        ("{b}", "{a,b}"),
        ("[2]", "[1 2]"),
        ("c", 'c(""a"", ""b"")'),
    ],
)
def test_a_printed_list_is_refused(cells, separator):
    with pytest.raises(ValueError, match="a printed list.*label_separator="):
        labels(*cells, label_separator=separator)


@pytest.mark.parametrize("names", [["[none]", "(0, 5]", "(a, b)"], ["[0, 10]", "[11, 20]"]])
def test_brackets_that_are_part_of_a_name_are_kept(names):
    assert (
        labels(*names)
        == names
        == xcdask.WestonWatkinsSVC()
        .fit(np.eye(len(names)), names)
        .predict(np.eye(len(names)))
        .tolist()
    )


def test_what_is_no_label_is_refused_with_its_cause():
    for call, cause in [
        (lambda: json_labels([1, 0, 0], [0, 1, 1], label_separator=","), "one-hot"),
        (lambda: json_labels("[true, false]", "[false, true]"), "one-hot"),
        (lambda: labels("1;0", "0;1", label_separator=";"), "one-hot"),
        (lambda: json_labels('[{"uri": "a"}]'), "is an object: keep only the field"),
        (lambda: read(write("a.csv", "text,a,b\nx,1,\ny,,1\n"), label=["a", "b"]), "one-hot"),
        (lambda: labels("1.23457E+11", "7"), "lost its digits"),
        (lambda: labels("", " "), "no label in any row"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert json_labels([0, 1], [1], []) == [("0", "1"), ("1",), ()]


def test_several_columns_of_labels_are_one_set():
    write("two.csv", "text,one,two\ndrill,tool,power\nsaw,tool,tool\nwine,,drink\n")
    sets = [label for _, label in read("two.csv", label=["one", "two"])]
    assert sets == [("power", "tool"), ("tool",), ("drink",)]
    run("train two.csv model --text text --label one --label two")
    assert json.loads(run("evaluate model two.csv --json").stdout)["recall_at_3"] == 1


def test_fasttext_s_lines():
    write("a.txt", "__label__tool __label__power cordless drill\n__label__drink red wine\n")
    assert read("a.txt") == [("cordless drill", ("power", "tool")), ("red wine", ("drink",))]
    assert read(write("b.txt", "__label__7 saw\n")) == [("saw", "7")]
    assert "--text COLUMN. Its columns are 'text', 'label'" in refusal("train a.txt model")


@pytest.mark.parametrize(
    "kind, cells, expected",
    [
        (pa.list_(pa.int64()), [[9007199254740993, None], None], [("9007199254740993",), ()]),
        (pa.list_(pa.float32()), [[1.1, 2], [7]], [("1.1", "2"), ("7",)]),
        (pa.list_(pa.string_view()), [["a", "b"], []], [("a", "b"), ()]),
        (pa.large_list(pa.large_string()), [["a"], ["b"]], [("a",), ("b",)]),
        (pa.decimal128(38, 18), [Decimal(7), Decimal(0)], ["7", "0"]),
        (pa.decimal128(4, 2), [Decimal("1.10"), Decimal(7)], ["1.10", "7"]),
        (pa.float32(), [1.1, 16777216], ["1.1", "16777216"]),
        (pa.uint64(), [2**64 - 1, 0], [str(2**64 - 1), "0"]),
    ],
    ids=str,
)
def test_parquet_s_types_stay_exact(kind, cells, expected):
    pq.write_table(pa.table({"text": ["a", "b"], "label": pa.array(cells, kind)}), "a.parquet")
    assert [label for _, label in read("a.parquet")] == expected


@pytest.mark.parametrize(
    "classes, written",
    [
        (["101.0", "cafe\u0301"], ["101", "café"]),
        (["7", "b"], ["7.0", "b"]),
        (["1.100000023841858", "3"], ["1.1", "3"]),
        ([7, 8], ["7.0", "8"]),
    ],
)
def test_labels_are_matched_to_a_model_s_classes(classes, written):
    steps = [("text", xcdask.TextVectorizer("text")), ("svc", xcdask.WestonWatkinsSVC())]
    model = xcdask.Pipeline(steps).fit(["w0", "w1"], classes)
    assert labels(*written, model=model) == classes


def test_an_evaluation_in_which_no_label_is_a_class_is_refused():
    labels("a", "b")
    run("train table.csv model --text text --label label")
    labels("A1", "B1")
    assert "No label is a class of the model" in refusal("evaluate model table.csv")
    labels("a", "B1")
    assert json.loads(run("evaluate model table.csv --json").stdout)["accuracy"] == 0.5
    refused = refusal("train table.csv other --text text --label label --calibrate")
    assert "Every class has only one row" in refused and not Path("other").exists()


def test_a_converted_table_keeps_its_labels_weights_and_ids():
    write("a.csv", "id,text,label,w\n1,saw,7.0,2\n2,note,,\n3,pen,8.0,0.5\n")
    with pytest.warns(UserWarning, match="left out"):
        xcdask.read_table("a.csv", "text", "label", weight="w", id="id").to_zarr("a.zarr")
    table = xcdask.read_table("a.zarr")
    found = [*map(column, (table.ids, table.labels, table.weights))]
    assert found == [["1", "3"], ["7", "8"], [2, 0.5]]
    with pytest.raises(ValueError, match="keeps no texts"):
        table["text"]
