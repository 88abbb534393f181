"""DataFrames: rows keep their labels, columns their names, and labels their values."""

import warnings

import anndata
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import xcdask
from tests.conftest import needs_graph_arrays
from tests.problems import same_weights
from tests.test_cli import refusal, run
from xcdask._io.chunks import row_chunks
from xcdask._io.frames import as_dask_array

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COLUMNS, IDS = [*"pqr"], np.arange(120)
LABELS = np.random.default_rng(0).integers(3, size=120)
TABLE = pd.DataFrame(np.eye(3)[LABELS], columns=COLUMNS)
TABLE = TABLE.assign(id=IDS, tie=IDS % 7, label=LABELS, weight=LABELS != 2)


def svc(**parameters):
    return xcdask.WestonWatkinsSVC(random_state=0, **parameters)


def frame(*columns):
    return dd.from_pandas(TABLE[[*columns]] if columns else TABLE, npartitions=3)


def permuted(table):
    return table.sample(frac=1)


REORDERED = {
    "merge": lambda: frame("id", *COLUMNS).merge(frame("id", "label", "weight"), on="id"),
    "shuffle": lambda: frame().shuffle("id"),
    "set_index": lambda: frame().set_index("tie"),
    "at random": lambda: frame().map_partitions(permuted),
}


def assert_paired(df, store):
    X, y = df[COLUMNS], df["label"]
    model = svc().fit(X, y)
    assert model.primal_objective_ == pytest.approx(1, rel=0.1)  # with wrong labels it is over 100
    assert model.score(X, y.where(y != 2, 0), sample_weight=df["weight"]) == 1
    assert xcdask.metrics.evaluate(model, X, y)["accuracy"] == 1
    xcdask.to_zarr(xcdask.TfidfTransformer().fit_transform(X), y, store)
    rows, labels = dask.compute(*xcdask.from_zarr(store))
    assert rows.indices.tolist() == labels.tolist() and len(labels) == len(TABLE)


@pytest.mark.parametrize("how", REORDERED)
@pytest.mark.slow
def test_rows_keep_their_labels_whatever_their_order(how, tmp_path):
    assert_paired(REORDERED[how](), tmp_path)


@needs_graph_arrays
def test_arrays_that_were_shuffled_apart_are_refused():
    df = REORDERED["shuffle"]()
    for X, y in (df[COLUMNS].values, df["label"].values), (df[COLUMNS], df["label"].compute()):
        with pytest.raises(ValueError, match="X and y do not come from one and the same shuffle"):
            svc().plan(X, y)
    df = df.persist()
    assert svc().fit(df[COLUMNS].values, df["label"].values).score(np.eye(3), range(3)) == 1


@pytest.mark.parametrize("how", ["merge", "shuffle", "set_index"])
def test_answers_that_could_not_be_matched_to_their_rows_are_refused(how):
    df, model = REORDERED[how](), svc().fit(TABLE[COLUMNS], LABELS)
    for call in (model.predict, model.predict_top_k, model.decision_function):
        with pytest.raises(ValueError, match="would not line up"):
            call(df[COLUMNS])
    df = df.persist()
    assert xcdask.metrics.accuracy(df["label"].compute(), model.predict(df[COLUMNS])) == 1


def test_lists_that_dask_has_turned_to_text_are_refused():
    sets = dd.from_pandas(pd.Series([["a", "b"], ["b"], ["c"]]))
    with pytest.raises(ValueError, match="turned to text.*convert-string"):
        svc().fit(np.eye(3), sets)


def test_the_genes_of_an_anndata_must_be_those_of_the_fit(tmp_path):
    cells = anndata.AnnData(sp.csr_matrix(np.eye(3, dtype="f4")[LABELS]))
    cells.var_names = COLUMNS
    for name, genes in {"same": "pqr", "turned": "qrp", "fewer": "pq"}.items():
        with warnings.catch_warnings(action="ignore"):
            cells[:, [*genes]].copy().write_zarr(tmp_path / name)
    xcdask.to_zarr(xcdask.from_zarr(tmp_path / "same")[0], LABELS, tmp_path / "labelled")
    run(f"train {tmp_path}/labelled {tmp_path}/model")
    assert run(f"predict {tmp_path}/model {tmp_path}/same").stdout.split() == [*map(str, LABELS)]
    for name, cause in {"turned": "same order", "fewer": "now missing"}.items():
        assert cause in refusal(f"predict {tmp_path}/model {tmp_path}/{name}")
        with pytest.raises(ValueError, match=cause):
            xcdask.load(tmp_path / "model").predict(xcdask.from_zarr(tmp_path / name)[0])


def test_the_same_with_the_shuffles_of_a_cluster(tmp_path):
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, processes=False, **loopback):
        df = REORDERED["merge"]()
        xcdask.to_zarr(df[COLUMNS], df["label"], tmp_path)
        for df in REORDERED["merge"](), REORDERED["shuffle"]():
            with pytest.raises(ValueError, match="one and the same shuffle"):
                xcdask.metrics.accuracy(LABELS, df["label"])
    rows, labels = dask.compute(*xcdask.from_zarr(tmp_path))
    assert rows.indices.tolist() == labels.tolist()


def test_a_search_will_not_validate_on_rows_that_it_may_have_trained_on():
    df = REORDERED["at random"]()
    with pytest.raises(ValueError, match="came in another order.* to_zarr"):
        xcdask.ValidationSearch(svc()).fit(df[COLUMNS], df["label"])


def test_rows_that_change_between_two_reads_are_refused():
    reads = iter([np.eye(3), np.tri(3)])
    X = da.zeros((3, 3)).map_blocks(lambda _: next(reads), meta=np.eye(0))
    with pytest.raises(ValueError, match="X changed between two computations"):
        svc().fit(X, range(3))


def test_a_plain_selection_reads_only_its_own_columns_of_a_file(tmp_path):
    TABLE.to_parquet(tmp_path / "table.parquet")
    graph = dict(as_dask_array(dd.read_parquet(tmp_path / "table.parquet")["label"]).dask)
    tables = [each for each in dask.get(graph, [*graph]) if isinstance(each, pd.DataFrame)]
    assert len(graph) > 1 and not any("id" in table for table in tables)


@pytest.mark.parametrize("form", [pd.DataFrame, dd.from_pandas], ids=["pandas", "dask"])
def test_columns_in_another_order_are_refused(form, tmp_path):
    X, other = form(TABLE[COLUMNS]), form(TABLE[[*"qrp"]])
    model = svc().fit(X, LABELS)
    pipeline = xcdask.Pipeline([("tfidf", xcdask.TfidfTransformer()), ("svc", svc())])
    pipeline.fit(X, LABELS).save(tmp_path / "pipeline")
    model.prune(0).save(tmp_path / "model")
    search = xcdask.ValidationSearch(svc(), [1]).fit(X, LABELS)
    for each in model, search, *map(xcdask.load, tmp_path.iterdir()):
        assert each.feature_names_in_.tolist() == COLUMNS
        assert each.score(X, LABELS) == each.score(TABLE[COLUMNS].to_numpy(), LABELS) == 1
        for call in each.predict, each.predict_top_k, each.decision_function:
            with pytest.raises(ValueError, match="must be in the same order"):
                call(other)
        for call in type(each).score, xcdask.metrics.evaluate:
            with pytest.raises(ValueError, match="must be in the same order"):
                call(each, other, LABELS)
    with pytest.raises(ValueError, match="must be in the same order"):
        xcdask.theory.margin_bound(model, other, LABELS)
    assert not hasattr(model.fit(np.eye(3), range(3)), "feature_names_in_")


def test_scikit_learn_s_own_check_of_the_names():
    for each in svc(tol=1e9), xcdask.TfidfTransformer():
        check_dataframe_column_names_consistency(type(each).__name__, each)


LONG_IDS = [12, 700000000000300001, 700000000000300002]


@pytest.mark.parametrize(
    "dtype", ["Int64", "UInt64", "int64[pyarrow]", "object", pd.CategoricalDtype(LONG_IDS)], ids=str
)
@pytest.mark.parametrize("lazy", [False, True])
def test_long_ids_stay_exact(dtype, lazy):
    y = pd.Series(LONG_IDS, dtype=dtype)
    with dask.config.set({"dataframe.convert-string": False}):
        y = dd.from_pandas(y, npartitions=2) if lazy else y
    model = svc().fit(np.eye(3), y)
    assert model.classes_.dtype.kind in "iu" and model.predict(np.eye(3)).tolist() == LONG_IDS
    swapped = np.array(LONG_IDS)[[0, 2, 1]]
    assert model.score(np.eye(3), swapped) == xcdask.metrics.accuracy(y, swapped) == 1 / 3


def test_ids_that_chunks_hold_in_different_types_stay_exact_or_are_refused(tmp_path):
    ids = [12, 2**63 + 1, 2**63 + 2]
    X, y = row_chunks(np.eye(3), 3), pd.Series(ids, dtype=object)
    assert svc().fit(X, y).classes_.tolist() == ids
    assert same_weights(svc().fit(X, y), svc().fit(X, range(3)))
    with pytest.raises(ValueError, match="give it one dtype"):
        xcdask.to_zarr(X, y, tmp_path)
    with pytest.raises(ValueError, match="No one type of number holds all the labels"):
        svc().fit(np.eye(3), [-1, *ids[1:]])
    with pytest.raises(ValueError, match="NaN|missing values"):
        svc().fit(X, pd.Series([1, None, 2], dtype="Int64"))
