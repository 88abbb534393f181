"""What `xcdask predict` reads and prints."""

import os

import numpy as np

import xcdask
from tests.test_cli import X, clean_model, files, run, write, y  # noqa: F401
from xcdask._cli import predictions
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
            pipe.write("1:1\n\n2:1\n")
        result = run(f"predict clean-model /dev/fd/{reader}")
    assert result.stdout == "7\n12\n" and "Skipped 1 blank line" in result.stderr


def test_predictions_stream_in_order(monkeypatch):
    monkeypatch.setattr(predictions, "total_threads", lambda: 2)
    model, rows, reads = xcdask.WestonWatkinsSVC(tol=0.5).fit(X, y), row_chunks(X, 200), []
    rows = rows.map_blocks(lambda chunk: reads.append(1) or chunk, meta=rows._meta)
    chunks = predictions.as_text(*model.predict_top_k(rows, k=1), with_scores=False)
    first = next(chunks)
    assert len(reads) == 2 < rows.numblocks[0]
    text = "".join(lines for _, lines in [first, *chunks])
    assert text.split() == model.predict(X).astype(str).tolist()
    assert len(reads) == rows.numblocks[0]
