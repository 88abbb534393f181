import bz2
import gc
import gzip
import lzma
import re
import warnings

import dask
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from xcdask._io.readers import pieces
from xcdask._io.readers.svmlight import read_svmlight

CLEAN = b"7 1:2 3:0.5\n12 2:1\n7 1:0.00006 4:3\n"
CLEAN_ROWS = np.array([[0, 2, 0, 0.5, 0], [0, 0, 1, 0, 0], [0, 0.00006, 0, 0, 3]], np.float32)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def scratch(tmp_path):
    with dask.config.set({"temporary-directory": str(tmp_path / "scratch")}):
        yield tmp_path / "scratch"


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.svm", **options):
        (tmp_path / name).write_bytes(content)
        return dask.compute(*read_svmlight(tmp_path / name, **options))

    return read


def examples(count):
    fixtures = [HealthCheck.function_scoped_fixture]
    return settings(
        max_examples=count, deadline=None, derandomize=True, suppress_health_check=fixtures
    )


SAME = {
    "clean.svm": CLEAN,
    "clean.svm.gz": gzip.compress(CLEAN[:9]) + gzip.compress(CLEAN[9:]),
    "clean.svm.bz2": bz2.compress(CLEAN),
    "clean.svm.xz": lzma.compress(CLEAN),
    "clean[1].svm": CLEAN,
    "blank-lines": b"\n \t\n" + CLEAN.replace(b"\n", b"\n\n"),
    "byte-order-mark": b"\xef\xbb\xbf" + CLEAN,
    "comments": b"# export\n" + CLEAN.replace(b"2:1", b"2:1 # caf\xe9 9:9").replace(b":3", b":3#"),
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "cr": CLEAN.replace(b"\n", b"\r"),
    "header": b"# export\n3 5 2\n" + CLEAN,
    "no-final-newline": CLEAN[:-1],
    "queries": CLEAN.replace(b"7 ", b"7 qid:4000000000 "),
    "repeated-index": CLEAN.replace(b"1:2", b"1:1.5 2:0 1:0.5"),
    "signed-float-labels": CLEAN.replace(b"7 ", b"+7.0 ").replace(b"12 ", b"1.2e1 "),
    "tabs-and-spaces": b" " + CLEAN.replace(b" ", b"\t ").replace(b"\n", b" \n"),
    "unsorted": b"7 3:.5 01:+2.\n12 2:100E-2\n7 4:0.3e+1 1:6e-05\n",
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.slow
def test_every_spelling_gives_the_same_rows(read, name):
    X, y = read(SAME[name], name)
    np.testing.assert_array_equal(X.toarray(), CLEAN_ROWS, strict=True)
    np.testing.assert_array_equal(y, np.array([7, 12, 7]), strict=True)
    assert X.nnz == 5


REFUSED = [
    (b"7 1:2\n12 2:0,5\n", ":2: '2:0,5' has a value that is not a finite number"),
    (b"7 1:2\n12 2:nan\n", ":2: '2:nan' has a value that is not a finite number"),
    (b"7 1:2 2:\n", ":1: '2:' has a value that is not"),
    (b"7 1:2e\n", ":1: '1:2e' has a value that is not"),
    (b"7 1:1.2.3\n", ":1: '1:1.2.3' has a value that is not"),
    (b"7 1:4e38\n", ":1: '1:4e38' has a value too large"),
    (b"7 1:1\n7 1:3e38 1:3e38\n", ":2: '7 1:3e38 1:3e38' repeats an index"),
    (b"7 1:2\n12 price:3\n", ":2: 'price:3' is not index:value"),
    (b"7 -1:2\n", ":1: '-1:2' is not index:value"),
    (b"7 0.5 0.25\n", ":1: '0.5' is not index:value"),
    (b"7 4611686018427387904:1\n", ":1: '4611686018427387904:1' has an index above the limit"),
    (b"7 36893488147419103233:1\n", ":1: '36893488147419103233:1' has an index above the limit"),
    (b"", ": the file is empty"),
    (b"# nothing\n", ": the file is empty"),
    (b"9 5 2\n" + CLEAN, ":1: '9 5 2' is a header that promises 9 rows, but the file has 3"),
    (b"\n1 5 2\n7 x\n", ":3: 'x' is not index:value"),
    (b"label,a,b\n7,1,2\n", ":1: 'label,a,b' has several labels (multilabel=\"first\" keeps"),
    (b"label;a;b\n7;1;2\n", ":1: 'label;a;b' has no index:value pair"),
    (b"Export\n" + CLEAN, ":1: 'Export' is a lone word"),
    (b" 1:1 3:2\n2:1\n", ":1: '1:1 3:2' has no label; pass labels=False"),
    (b"+1:0.5 3:1\n-1:2 4:1\n", ":1: '+1:0.5 3:1' starts with what looks like label:weight"),
    (b"01 1:1\n001 1:1\n0101 1:1\n", ":2: the label '001' is the same number as '01' at "),
    (b"7 1:1\nqid:1 2:1\n", ":2: 'qid:1 2:1' has no label"),
    (b"7\xc2\xa01:1 2:1\n", ":1: '7\\xa01:1 2:1' has a label that is empty or holds an invisible"),
    (b"7 1:1\ncaf\xe9 1:1\n", ":2: 'caf\ufffd 1:1' is not UTF-8"),
    (CLEAN.decode().encode("utf-16"), ":1: '\\x001\\x00:\\x002\\x00' is not UTF-8"),
    (b"a" * 1001 + b" 1:1\n", f":1: '{'a' * 60}...' has a label longer than the limit"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_the_place_the_text_and_the_cause(read, scratch, content, message):
    with pytest.raises(ValueError, match=re.escape("rows.svm" + message)):
        read(content)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", ["clean.svm.gz", "clean.svm.bz2", "clean.svm.xz"])
def test_a_compressed_file_that_is_cut_short_is_refused(read, name):
    with pytest.raises(ValueError, match=f"{name}: .*cut short"):
        read(SAME[name][:-12], name)


def test_a_column_is_its_index_as_written(read):
    assert read(b"7 0:1 3:1\n12\n")[0].toarray().tolist() == [[1, 0, 0, 1], [0, 0, 0, 0]]
    X, _ = read(b"7 5000000000:1\n12 4611686018427387903:1\n")
    assert (X.shape, X.indices.tolist()) == ((2, 2**62), [5_000_000_000, 2**62 - 1])
    assert read(b"1 9 1\n7 1:1\n")[0].shape == (1, 9)


def test_columns_can_be_added_cut_off_and_ignored(read):
    assert read(b"7 1:1\n", n_features=3)[0].toarray().tolist() == [[0, 1, 0]]
    X, _ = read(b"7 900:4 1:1\n12 0:5 2:1\n", n_features=3, ignore_features=[0])
    assert X.toarray().tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "options", [{"n_features": 0}, {"ignore_features": [-1]}, {"multilabel": "last"}]
)
def test_bad_options_are_refused(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(CLEAN, **options)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["sport/ski", "économie", "=1+1", "C#", "GO:0008150", "+7.0"], None),
        (["-1", "9007199254740993"], [-1, 9007199254740993]),
        (["0.5", "2"], [0.5, 2.0]),
        (["1", "18446744073709551615"], None),
    ],
)
def test_labels_get_one_type_over_all_pieces(read, monkeypatch, written, expected):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 1)
    _, y = read("".join(f"{label} 1:1\n" for label in written).encode())
    np.testing.assert_array_equal(y, np.array(expected or written), strict=True)


def test_several_labels_and_none(read):
    several = b"7,12 1:1\n12, 40 2:1\n7 ,3 3:1\n"
    with pytest.raises(ValueError, match='rows.svm:1: .*multilabel="first"'):
        read(several)
    assert read(several, multilabel="first")[1].tolist() == [7, 12, 7]
    X, y = read(b" 1:1\n0:2\n7,12 1:3\n", labels=False)
    assert (X.toarray().tolist(), y) == ([[0, 1], [2, 0], [0, 3]], None)


def test_labels_that_numbers_would_merge(read, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 1)
    codes = b"01 1:1\n0101 1:1\n\n1 1:1\n"
    with pytest.raises(ValueError, match='svm:4: .* at .*svm:1. .* pass labels="text"'):
        read(codes)
    assert read(codes, labels="text")[1].tolist() == ["01", "0101", "1"]
    assert read(b"01 1:1\n02 1:1\n+3 1:1\n3.0 1:1\n3 1:1\n")[1].tolist() == [1, 2, 3, 3, 3]
    for one, other in [("1E2", "100"), ("1.1", "1.10"), ("9007199254740993", "9007199254740992")]:
        with pytest.raises(ValueError, match=f"{other!r} is the same number as {one!r}"):
            read(f"{one} 1:1\n{other} 1:1\n0.5 1:1\n".encode())


def test_row_weights_are_taken_neither_for_labels_nor_for_values(read):
    weighted = b"1:0.5 3:1\n-1:2 4:1\n"
    for options in {}, {"labels": False}, {"multilabel": "first"}:
        with pytest.raises(ValueError, match="label:weight, as XGBoost .* sample_weight"):
            read(weighted, **options)
    assert read(b"+" + weighted, labels=False)[0].indices.tolist() == [3, 4]
    assert read(b"+" + weighted, labels="text")[1].tolist() == ["+1:0.5", "-1:2"]


@pytest.mark.parametrize("length", [1, 100])
def test_lines_that_give_no_row_are_counted(read, monkeypatch, length):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", length)
    with pytest.raises(ValueError, match="rows.svm:2: .* may be a row or not"):
        read(b"0:1\n\n2:1\n \n1:1\n\n", labels=False)
    with pytest.warns(UserWarning, match="Skipped 2 blank line.* at .*rows.svm:2"):
        assert read(b"7 0:1\n\n7 2:1\n \n7 1:1\n\n", labels=False)[0].shape[0] == 3
    assert read(b"# rows\n0:1\n0:0\n2:1\n\n", labels=False)[0].indptr.tolist() == [0, 1, 1, 2]
    monkeypatch.setattr(pieces, "PIECE_LENGTH", length + 6)  # which holds the header
    with pytest.warns(UserWarning, match="Skipped 1 row.* with no label, .*rows.svm:3"):
        X, y = read(b"4 6 3\n0,2 1:1\n 2:1 3:1\n1 4:1\n2 5:1\n", multilabel="first")
    assert (X.indices.tolist(), y.tolist()) == ([1, 4, 5], [0, 1, 2])
    with pytest.raises(ValueError, match="rows.svm:1: this row, like all, has no label"):
        read(b" 2:1\n 3:1\n", multilabel="first")


def test_a_column_of_row_numbers_gets_a_warning(read):
    content = "".join(f"7 {row % 5 + 1}:1 0:{100 + 3 * row}\n" for row in range(40)).encode()
    with pytest.warns(UserWarning, match=r"Column 0 looks like a row.*ignore_features=\[0\]"):
        read(content)
    assert read(content, ignore_features=[0])[0].sum() == 40
    read("".join(f"7 0:{row}.5 1:1\n" for row in range(40)).encode())


def test_rows_and_line_numbers_are_right_in_every_piece(read, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 70)
    lines = [f"{row} {row}:1 # é\r\n\r\n" for row in range(30)]
    X, y = read("".join(lines).encode())
    assert X.indices.tolist() == y.tolist() == list(range(30))
    for row in (0, 6, 17, 29):
        with pytest.raises(ValueError, match=f"rows.svm:{2 * row + 1}: 'oops'"):
            read("".join([*lines[:row], "1 oops\r\n", *lines[row:], "1 later\r\n"]).encode())


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 16)
    monkeypatch.setattr("xcdask._io.readers.svmlight.MAX_LINE_LENGTH", 41)
    assert read(b"7 1:1\n7" + b" 1:1" * 10 + b"\n")[0].sum() == 11
    with pytest.raises(ValueError, match="rows.svm:2: .* longer than the limit of 41"):
        read(b"7 1:1\n7" + b" 1:1" * 11 + b"\n")


def test_the_store_lasts_as_long_as_an_array_refers_to_it(tmp_path, scratch):
    (tmp_path / "rows.svm").write_bytes(CLEAN)
    X, y = read_svmlight(tmp_path / "rows.svm")
    (tmp_path / "rows.svm").unlink()
    assert X.compute().nnz == 5
    doubled = y * 2
    del X, y
    gc.collect()
    assert doubled.compute().tolist() == [14, 24, 14]
    del doubled
    gc.collect()
    assert list(scratch.iterdir()) == []


VALUES = st.floats(width=32, allow_nan=False, allow_infinity=False).filter(bool)
ROW = st.dictionaries(st.integers(0, 2**62 - 1), VALUES, min_size=1, max_size=6)


@examples(40)
@given(
    st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), ROW), min_size=1, max_size=8),
    st.sampled_from(["{!r}", "{:.9g}", "{:+.30E}", "{:.70f}"]),
)
@pytest.mark.slow
def test_round_trip(read, rows, style):
    lines = [
        " ".join([str(label), *(f"{index}:{style.format(value)}" for index, value in row.items())])
        for label, row in rows
    ]
    X, y = read("\n".join(lines).encode())
    assert y.tolist() == [label for label, _ in rows]
    assert np.diff(X.indptr).tolist() == [len(row) for _, row in rows]
    entries = [entry for _, row in rows for entry in sorted(row.items())]
    assert list(zip(X.indices.tolist(), X.data.tolist(), strict=True)) == entries


FRAGMENTS = [*(bytes([byte]) for byte in b" \t\r\n:,.#+-e019\0\xff"), b"qid:", b" 1:2", b"9" * 19]


@examples(200)
@given(st.binary() | st.lists(st.sampled_from(FRAGMENTS)).map(b"".join), st.booleans())
@pytest.mark.slow
def test_any_bytes_give_rows_or_a_refusal(read, content, after_a_row):
    try:
        with warnings.catch_warnings(action="ignore"):
            X, y = read(b"1 1:1" * after_a_row + content)
    except ValueError as error:
        assert "rows.svm" in str(error)
    else:
        X.check_format()
        assert X.shape[0] == len(y) and np.isfinite(X.data).all()
