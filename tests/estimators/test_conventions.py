"""scikit-learn's own checks."""

import inspect
import re

import pytest
from sklearn.utils.estimator_checks import check_class_weight_classifiers, check_estimator

import xcdask

_ROUNDING = "wants scores equal to 1e-7, but a fit ends at a gap of tol, in float32"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _ROUNDING,
    "check_sample_weight_equivalence_on_sparse_data": _ROUNDING,
    "check_class_weight_classifiers": "wants one class to win nearly everywhere, which takes an "
    "intercept: LinearSVC fails it too without one",
}

# Many checks fit long rows, on which these solvers are slow, and look only at conventions.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.slow
def test_each_svm(estimator):
    check_estimator(estimator(max_iter=8), expected_failed_checks=EXPECTED_FAILURES)


def test_class_weights_with_an_intercept():
    check_class_weight_classifiers("svc", xcdask.WestonWatkinsSVC(fit_intercept=True))


@pytest.mark.slow
def test_the_search():
    model = xcdask.CrammerSingerSVC(max_iter=8, random_state=0)
    search = xcdask.ValidationSearch(model, C=[0.1], validation_fraction=0.5, random_state=0)
    check_estimator(search, expected_failed_checks=EXPECTED_FAILURES)


def test_a_docstring_lists_every_parameter(estimator):
    for each in (estimator(), xcdask.ValidationSearch(estimator()), xcdask.TfidfTransformer()):
        listed = re.findall(r"^(\w+) : ", inspect.getdoc(each), re.MULTILINE)
        assert listed == list(inspect.signature(type(each)).parameters)
