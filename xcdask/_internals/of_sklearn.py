"""The hooks by which scikit-learn draws an estimator in a notebook."""

from types import SimpleNamespace
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr

BUILT_ON_USE = {"coef_", "idf_"}  # as large as the whole model, or as wide as X


class OwnView:
    """Comes before scikit-learn's classes, to show `_fitted_html` once the estimator is fitted."""

    def _repr_html_inner(self: Any) -> str:
        """What scikit-learn's `_repr_html_` calls, unless it is set to display text."""
        return self._fitted_html() if self.__sklearn_is_fitted__() else estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if get_config()["display"] != "diagram":
            return {"text/plain": repr(self)}
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """For scikit-learn's view of what holds this estimator, which reads every attribute."""
        stored = {name: value for name, value in vars(self).items() if name not in BUILT_ON_USE}
        return BaseEstimator._get_fitted_attr_html(SimpleNamespace(**stored), doc_link)

    def __dir__(self) -> list[str]:
        """scikit-learn's reads every attribute too, and completion in a notebook calls it."""
        return [n for n in object.__dir__(self) if n in BUILT_ON_USE or hasattr(self, n)]
