"""The part of a docstring that all the SVMs share."""

from inspect import cleandoc

_HEADING = "Parameters\n----------"
_SHARED = """
C : float
    The weight of the loss.
tol : float
    Stop once the certified duality gap is at most this.
max_iter : int
    The most passes. A fit that ends short of `tol` gives a `ConvergenceWarning`.
fit_intercept : bool
    Add a column of ones, whose weights are regularised like the rest.
class_weight : dict, "balanced" or None
    A factor for the loss of each class's rows. "balanced" gives every class the same total.
warm_start : bool
    Keep the duals, and start the next fit of the same data from them, at any C.
random_state : int, RandomState or None
    The same data, seed and plan give the same weights, bit for bit.
verbose : bool or "auto"
    Show the fit's progress. "auto" does so in a terminal or a notebook, after two seconds.
callbacks : list of callables or None
    Each is called with every new record of `history_`, and stops the fit by returning True.
n_blocks : int or "auto"
    The least number of blocks of classes, which is the most tasks that can step at once.
memory_limit : int, str or "auto"
    The most that the fit may add to any one process, as bytes or as in "2GB".
checkpoint : path, fsspec URL or None
    Keep each pass here. The same call then goes on from the last one.
work_dir : path, fsspec URL or None
    Where work files go. Every worker must see it.
storage_options : dict or None
    Passed to fsspec, for `checkpoint` and `work_dir`.
"""


def list_parameters(docstring: str) -> str:
    """An SVM's docstring, which may end with its own parameters, with the shared ones after."""
    text = cleandoc(docstring)
    return (text if _HEADING in text else f"{text}\n\n{_HEADING}") + _SHARED
