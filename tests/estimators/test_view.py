import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from sklearn.base import OneToOneFeatureMixin
from sklearn.pipeline import make_pipeline

import xcdask
from tests.problems import text_like
from xcdask._display import html as _html

X, y = text_like(200, 5)


def html(estimator):
    return estimator._repr_mimebundle_()["text/html"]


def test_a_fitted_model_shows_its_certificate_and_so_does_a_loaded_one(estimator, tmp_path):
    model = estimator(C=2.0).fit(X, y)
    assert f"{model.duality_gap_:.3g} (tol 0.05)" in html(model)
    assert "C=2.0" in html(model) and "max_iter" not in html(model)
    model.save(tmp_path / "model")
    assert html(xcdask.load(tmp_path / "model")) == html(model) == model._repr_html_()
    assert "<dd" in model.plan_._repr_html_()


def test_an_edited_model_claims_no_certificate():
    model = xcdask.WestonWatkinsSVC().fit(X, y)
    assert "optimum" in html(model)
    for edited in (model.prune(0.1), model.normalize()):
        assert "does not hold" in html(edited) and "optimum" not in html(edited)


def test_showing_a_pipeline_builds_nothing_as_large_as_the_model_or_as_wide_as_x(monkeypatch):
    def fit(width):
        wide = sp.csr_array((X.data, X.indices, X.indptr), shape=(len(y), width))
        return make_pipeline(xcdask.TfidfTransformer(), xcdask.WestonWatkinsSVC()).fit(wide, y)

    ours, theirs, built = xcdask.Pipeline(fit(2**20).steps), fit(2**40), []
    monkeypatch.setattr("xcdask._model.linear.Model.coefficients", lambda *_: built.append("coef_"))
    monkeypatch.setattr(xcdask.TfidfTransformer, "idf_", property(lambda _: built.append("idf_")))
    monkeypatch.setattr(OneToOneFeatureMixin, "get_feature_names_out", built.append)
    assert "TfidfTransformer()" in html(ours) and "converged" in html(ours)
    assert "1,048,576" in html(ours[0]) and "WestonWatkinsSVC" in html(theirs)
    assert "coef_" in dir(ours[1]) and "idf_" in dir(ours[0])
    assert not built


def test_labels_stay_text_and_credentials_stay_out():
    labels = np.array(["<i>a</i>", "b & c", "d", "e", "f" * 10_000])[y]
    options = {"class_weight": {"<i>a</i>": 2}, "storage_options": {"secret": "made-up"}}
    page = html(xcdask.WestonWatkinsSVC(**options).fit(X, labels))
    assert page.count("&lt;i&gt;a&lt;/i&gt;") == 2 and "b &amp; c" in page
    assert "<i>" not in page and "made-up" not in page and len(page) < 10_000


def test_credentials_stay_out_of_every_repr():
    model = xcdask.WestonWatkinsSVC().set_params(storage_options={"secret": "made-up"})
    for each in (model, sklearn.clone(model), xcdask.ValidationSearch(model)):
        assert "secret" in repr(each) and "made-up" not in repr(each) + html(each)
    assert sklearn.clone(model).storage_options == {"secret": "made-up"}


def test_every_piece_of_a_table_is_escaped():
    text = '"><i>'
    assert _html.table(text, {text: text}, note=text).count("&#34;&gt;&lt;i&gt;") == 4


def test_scikit_learn_keeps_its_view_of_an_unfitted_model_and_its_setting():
    assert "sk-estimator" in html(xcdask.WestonWatkinsSVC())
    model = xcdask.WestonWatkinsSVC().fit(X, y)
    with sklearn.config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": "WestonWatkinsSVC()"}
        with pytest.raises(AttributeError):
            model._repr_html_()


def test_a_pipeline_shows_the_result_of_its_search_and_a_prior_is_no_pruning():
    search = xcdask.ValidationSearch(xcdask.WestonWatkinsSVC(), [2], prior=[0.1])
    X, y = text_like(60, 3)
    shown = xcdask.Pipeline([("search", search)]).fit(X, y)._repr_html_()
    assert "C = 2, gamma = 0, prior = 0.1" in shown and f"{search.best_score_:.4g}" in shown
    assert "edited after the fit" in shown and "pruned" not in shown
