"""A matrix in memory, in whatever form it comes, as one plain kind of CSR."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._kernels.arrays import csr_view


def as_csr(chunk: Any) -> sp.csr_array:
    """Return a matrix as float32 CSR with sorted columns, no duplicates and no stored zeros.

    Takes SciPy, pydata sparse and NumPy matrices. The input is never modified, and its buffers
    are shared when they are already in this form.
    """
    matrix = plain_matrix(chunk)
    if sp.issparse(matrix) and matrix.format == "csr":
        rows = csr_view(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
    else:
        # Floats first, so that duplicates of a narrow integer type do not wrap when summed.
        rows = sp.csr_array(matrix if matrix.dtype == np.float32 else _as_float64(matrix))
    if rows.nnz and not 0 <= rows.indices.min() <= rows.indices.max() < rows.shape[1]:
        raise ValueError(f"X has a column index outside its {rows.shape[1]} columns")
    if not rows.has_canonical_format:
        data = rows.data.astype(np.float64)
        rows = csr_view(data, rows.indices.copy(), rows.indptr.copy(), rows.shape[1])
        rows.sum_duplicates()
    with np.errstate(over="ignore"):
        rows.data = rows.data.astype(np.float32, copy=False)
    if not np.isfinite(rows.data).all():
        raise ValueError("X contains NaN, infinity or a value too large for float32")
    if not rows.data.all():
        rows = rows.copy()
        rows.eliminate_zeros()
    return rows


def row_slice(rows: sp.csr_array, start: int, stop: int) -> sp.csr_array:
    """Return a run of rows on the same buffers. Pickling it copies those rows only."""
    indptr = rows.indptr[start : stop + 1]
    values = slice(indptr[0], indptr[-1])
    return csr_view(rows.data[values], rows.indices[values], indptr - indptr[0], rows.shape[1])


def select_columns(rows: sp.csr_array, width: int, ignored: np.ndarray) -> sp.csr_array:
    """Return the rows cut or padded to `width` columns, with the `ignored` ones left empty."""
    data, indices, indptr = rows.data, rows.indices, rows.indptr
    if width < rows.shape[1] or len(ignored):
        kept = np.flatnonzero((indices < width) & ~np.isin(indices, ignored))
        data, indices, indptr = data[kept], indices[kept], np.searchsorted(kept, indptr)
    return csr_view(data, indices.astype(np.int32) if width < 2**31 else indices, indptr, width)


def row_cuts(indptr: np.ndarray, max_values: int) -> list[int]:
    """Return the bounds of runs of rows with at most `max_values` values and as many rows.

    A row that is longer than that makes a run of its own. No rows make one empty run.
    """
    n_rows = len(indptr) - 1
    cuts = [0]
    while cuts[-1] < n_rows:
        start = cuts[-1]
        # A key of another type would make searchsorted convert the whole of indptr.
        last_value = indptr.dtype.type(min(int(indptr[start]) + max_values, int(indptr[-1])))
        stop = int(np.searchsorted(indptr, last_value, side="right")) - 1
        cuts.append(min(max(stop, start + 1), start + max_values))
    return cuts if n_rows else [0, 0]


def plain_matrix(matrix: Any) -> Any:
    """Return a real 2-D matrix as SciPy or NumPy, on the same buffers where that is possible."""
    pydata = sys.modules.get("sparse")  # slow to import, and loaded already if this is its array
    is_pydata = pydata is not None and isinstance(matrix, pydata.SparseArray)
    if hasattr(matrix, "to_memory"):
        raise TypeError(
            f"X is a {type(matrix).__name__}, not a matrix. Of a backed AnnData, pass "
            "adata.X.to_memory(); or, to stay out of core, anndata's read_elem_lazy(file['X'])."
        )
    if not (is_pydata or sp.issparse(matrix)):
        matrix = np.asarray(matrix)
        if matrix.dtype.kind in "OSU":
            matrix = matrix.astype(np.float64)
    check_dimensions(matrix.shape)
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    if not is_pydata:
        return matrix
    if matrix.fill_value != 0:
        raise ValueError(f"X is a sparse array with fill_value {matrix.fill_value}; it must be 0")
    if hasattr(matrix, "to_coo"):  # DOK, which has no buffers
        matrix = matrix.to_coo()
    data = matrix.data
    if data.dtype == np.float16:  # SciPy has no such type
        data = data.astype(np.float32)
    if hasattr(matrix, "coords"):
        return sp.coo_array((data, tuple(matrix.coords)), shape=matrix.shape)
    if matrix.compressed_axes == (0,):
        return csr_view(data, matrix.indices, matrix.indptr, matrix.shape[1])
    return sp.csc_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _as_float64(matrix: Any) -> Any:
    if sp.issparse(matrix):
        entries = matrix.tocoo()  # SciPy's astype would sum duplicates before converting them
        return sp.coo_array((entries.data.astype(np.float64), entries.coords), shape=matrix.shape)
    return matrix.astype(np.float64, copy=False)


def check_dimensions(shape: tuple[Any, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2-D, rows by columns, but has shape {shape}. "
            "Reshape your data with X.reshape(1, -1) if it is a single row."
        )
