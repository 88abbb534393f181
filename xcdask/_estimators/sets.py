"""What a model keeps of the label sets that it was fitted to."""

from typing import NamedTuple

import numpy as np

from .._utils.label_sets import Form


class TrainedSets(NamedTuple):
    """The form in which to predict, and the counts from which propensities follow."""

    form: Form
    class_rows: np.ndarray
    n_rows: int
