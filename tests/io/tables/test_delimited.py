"""CSV and TSV files as people save and type them."""

import csv
import io
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xcdask
from tests.problems import same_weights
from tests.tables import column, read, write
from tests.test_cli import run
from xcdask._io.readers import pieces
from xcdask._io.tables import delimited, files

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLEAN = 'id,text,label\n007,"Drill, 1/2""\nred",NA\n123456789012345678,3" saw,1.10\n'
ROWS = [("007", 'Drill, 1/2"\nred', "NA"), ("123456789012345678", '3" saw', "1.10")]


def rows(content, name="table.csv", **options):
    return read(write(name, content), **{"id": "id"} | options)


def texts(content, name="table.csv", **options):
    return [text for (text,) in read(write(name, content), label=None, **options)]


def with_separator(separator):
    return CLEAN.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("\r\nred", "\nred"),
        CLEAN.replace("\n", "\r").replace("\rred", "\nred"),
        *map(with_separator, ";\t|"),
        "sep=;\n" + with_separator(";"),
        "Tools by text, label and id,,\ntext\n\n" + CLEAN,
        CLEAN.replace("NA\n", "NA\n\n,,\n \n , ,\n,\n") + ",,\n\n",
        CLEAN.replace("id,text,label", ' ID\xa0, "Text",Label '),
        CLEAN.replace("NA\n", "NA\nid,text,label\n"),
        CLEAN.replace("label\n", "label\n--,----,-----\n"),
        CLEAN.replace("label\n", 'label,"un\nused"\n').replace("NA", "NA,").replace(".10", ".10,"),
        CLEAN.replace('007,"', '"007", "').replace(",NA", ',  "NA"'),
        'id,text,label\n007,"Drill, 1/2""\nred",NA\n'
        '\ufeff"Label",note,id,text\n1.10,,123456789012345678,3" saw\n',
    ],
)
def test_a_table_as_spreadsheets_save_it(text):
    assert rows(text) == ROWS


@pytest.mark.parametrize(
    "content, options, flag",
    [
        (CLEAN.replace("red", "réd").encode("cp1252"), {"encoding": "cp1252"}, "encoding"),
        (with_separator("\t").encode("utf-16"), {"encoding": "utf-16"}, "encoding"),
        (CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}, "encoding"),
        (CLEAN.replace('""', '\\"'), {"backslash_escapes": True}, "backslash_escapes"),
        (CLEAN.replace('1/2""', '\\"a\\"'), {"backslash_escapes": True}, "backslash_escapes"),
        (with_separator("\t")[14:], {"heading": ["id", "text", "label"]}, "heading"),
    ],
)
def test_what_needs_an_option_names_it(content, options, flag):
    with pytest.raises(ValueError, match=f"{flag}="):
        rows(content)
    found = rows(content, **options)
    assert found[1] == ROWS[1] and found[0][1].startswith("Drill, ") and len(found) == 2


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "is empty"),
        (CLEAN.replace("text", "title"), "no column 'text'. Its columns are 'id', 'title', 'l"),
        ("Tools\na;b\n", "Its columns are 'a', 'b'"),
        (CLEAN.replace("label", "label,label"), "2 columns named 'label'"),
        (CLEAN + "3,saw, blue,7\n", r"csv:5: the row '3,saw, blue,7' has 4 cells.* Quote a cell"),
        (CLEAN + "Total: 2\n", "csv:5: .* 1 cells.* a note or a total"),
        (CLEAN + "All,,3 USD\n", "looks like a total"),
        (CLEAN + "Total,,60\n,,\n", "csv:5: the last row, 'Total,,60', looks like a total"),
        (CLEAN + ',Gesamtsumme,"1.234,5"\n', "looks like a total"),
        (CLEAN + '3,"saw,7\n4,"axe",8\n', "csv:5: the row '3,\"saw,7' .* starts with a quotation"),
        (CLEAN + '3,saw,"7\n4,axe,8\n', "csv:5: .* starts with a quotation mark"),
        (CLEAN + "3,a\0b,7\n", r"csv:5: this line holds a zero byte \(NUL\)"),
        ('[{"id": 1},\n{"id": 2}]', "csv:1: .* one object on each line"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(ValueError, match=message):
        rows(content)


@pytest.mark.parametrize("separator", "\t,")
def test_stray_quotation_marks_swallow_no_rows(separator):
    content = 'id,label,text\n1,a,"Pro drill\n2,b,wine\n3,a,saw 10"\n4,b,pen\n'
    content = content.replace(",", separator)
    with pytest.raises(ValueError, match="csv:2: .* quoting=False; for one cell, quoting=True"):
        texts(content)
    assert texts(content, quoting=False) == ['"Pro drill', "wine", 'saw 10"', "pen"]
    assert len(texts(content, quoting=True)) == 2


@pytest.mark.parametrize(
    "content",
    [
        'text\n"saw\ntea\ndrill 12"\nred\n',
        'id,text\n1,"saw\n2,tea\n3,drill 12"\n4,"red, blue"\n',
        'sku,text\nAB-x,"saw\nCD-y,tea\nEF-z,pipe 12"\nGH-w,x\n',
    ],
)
def test_nor_do_they_in_tables_with_less_to_go_by(content):
    with pytest.raises(ValueError, match="csv:2: .* quoting=False"):
        texts(content)


def test_a_letter_with_a_comma_on_each_line_is_one_cell():
    assert len(texts('id,text\n1,"Dear Sir\nYes, we can\nThanks, Al"\n2,"a, b"\n')) == 2


def test_a_product_that_is_called_total_is_a_row():
    assert len(rows(CLEAN + ",Total Whitening,3\n")) == 3


@pytest.mark.parametrize(
    "content, expected",
    [
        ('text\nwine\n""\npen\n""\n', ["wine", "", "pen", ""]),
        ("text\nwine\n\n\npen\n", ["wine", "", "", "pen"]),
        ("text\nwine, red\ntext, plain\npen\ta; b\n", ["wine, red", "text, plain", "pen\ta; b"]),
        ("text\ntext\n", ["text"]),
        ("text,\nwine,\n", ["wine"]),
    ],
)
def test_each_row_of_a_single_column_keeps_its_place(content, expected):
    assert texts(content) == expected


def test_empty_rows_are_rows_only_where_all_columns_are_features():
    write("two.csv", "a,b\nx,y\n,\nz,\n")
    assert column(xcdask.read_table("two.csv", ["a", "b"])["a"]) == ["x", "", "z"]
    with pytest.warns(UserWarning, match="Empty rows get no answer: the first is .*csv:3"):
        assert texts("id,text\n1,x\n,\n2,z\n") == ["x", "z"]
    with pytest.warns(UserWarning, match="Empty rows get no answer"):
        assert texts("text\nx\n\n") == ["x"]


def test_a_decimal_comma():
    write("prices.csv", "text;price\na;89,5\nb;1.120,25\nc;\nd;-3\n")
    with pytest.raises(ValueError, match='row 1 of the data: .* comma, pass decimal=","'):
        xcdask.read_table("prices.csv", "text", numbers="price")
    table = xcdask.read_table("prices.csv", "text", numbers="price", decimal=",")
    assert column(table["price"]) == [89.5, 1120.25, None, -3]
    grouped = xcdask.read_table(write("grouped.csv", "a;b\n1,120.25;\n1,000,000;\n"), numbers="a")
    assert column(grouped["a"]) == [1120.25, 1e6]
    with pytest.raises(ValueError, match="'1.5', but the decimal mark was said to be a comma"):
        xcdask.read_table(write("mixed.csv", "a;b\n1.5;1,5\n"), numbers="a", decimal=",")


@pytest.mark.parametrize("cell", ["x" * 300, '"' + "x\n" * 150 + '"'])
def test_a_row_past_the_limit_is_refused(cell, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 20)
    for module in (files, delimited):
        monkeypatch.setattr(module, "MAX_ROW", 200)
    with pytest.raises(ValueError, match="csv:2: .* longer than the limit of 200 characters"):
        rows(f"id,text,label\n1,{cell},a\n")


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.lists(st.text('a,"\n\r ', max_size=8), min_size=1, max_size=20), st.integers(12, 40))
@pytest.mark.slow
def test_rows_may_cross_the_pieces_anywhere(cells, length):
    csv.writer(file := io.StringIO()).writerows([("n", "text"), *enumerate(cells)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_LENGTH", length)
        found = read(io.BytesIO(file.getvalue().encode()), label=None)
    assert found == [(cell,) for cell in cells]


def with_csv(columns, path, **options):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows([columns, *zip(*columns.values(), strict=True)])


def with_json(columns, path):
    lines = (
        json.dumps(dict(zip(columns, row, strict=True)))
        for row in zip(*columns.values(), strict=True)
    )
    write(path, "\n".join(lines))


WRITERS = {
    "pandas.csv": lambda c, path: pd.DataFrame(c).to_csv(path, index=False),
    "pandas.tsv.gz": lambda c, path: pd.DataFrame(c).to_csv(path, sep="\t"),
    "pandas.jsonl": lambda c, path: pd.DataFrame(c).to_json(path, orient="records", lines=True),
    "pandas.parquet": lambda c, path: pd.DataFrame(c).astype("category").to_parquet(path),
    "polars.csv": lambda c, path: pl.DataFrame(c).write_csv(path, separator=";"),
    "polars.jsonl": lambda c, path: pl.DataFrame(c).write_ndjson(path),
    "polars.parquet": lambda c, path: pl.DataFrame(c).write_parquet(path),
    "arrow.csv": lambda c, path: pyarrow.csv.write_csv(pa.table(c), path),
    "arrow.parquet": lambda c, path: pyarrow.parquet.write_table(pa.table(c), path),
    "standard.csv": with_csv,
    "standard.tsv": lambda c, path: with_csv(c, path, dialect="excel-tab", quoting=csv.QUOTE_ALL),
    "standard.jsonl": with_json,
}
PIECES = [*"ab7,;|\t\"'\\\n =#é电\u2028", "\r\n", "NA", "null", "1.10", ', "']
CELLS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
LABELS = st.sampled_from(["007", "NA", "1.10", "a, b", 'c"d', "é;|", "nan", "123456789012345678"])
TABLES = st.lists(st.tuples(CELLS, CELLS, LABELS), min_size=1, max_size=8)


@pytest.mark.parametrize("name", WRITERS)
@settings(deadline=None, max_examples=25, derandomize=True)
@given(table=TABLES, order=st.permutations(range(3)))
@pytest.mark.slow
def test_what_a_library_writes_reads_back_cell_for_cell(name, table, order):
    WRITERS[name]({("id", "text", "label")[at]: [row[at] for row in table] for at in order}, name)
    assert read(name, id="id") == table


@settings(deadline=None, max_examples=12, derandomize=True)
@given(TABLES, st.sampled_from([*WRITERS]))
@pytest.mark.slow
def test_the_command_and_python_train_the_same_model(table, name):
    _, cells, labels = zip(*table, ("", "red wine", "x"), ("", "blue pen", "y"), strict=True)
    WRITERS[name]({"text": [*cells], "label": [*labels]}, name)
    run(f"train {name} model --text text --label label --seed 0 --overwrite")
    read_here = xcdask.read_table(name, "text", "label")
    for X, y in (read_here, read_here.labels), (cells, [*labels]):
        svc = xcdask.WestonWatkinsSVC(random_state=0)
        xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", svc)]).fit(X, y)
        assert same_weights(xcdask.load("model")[-1], svc)
