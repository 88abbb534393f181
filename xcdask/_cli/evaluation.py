"""The steps of `xcdask evaluate`."""

from typing import Any, NamedTuple

import pyarrow as pa

from .. import metrics
from .._estimators.pipeline import steps_of
from .._estimators.reports import reliability
from .._io.tables.answers import AnswerFile
from .._utils.checks import check_share
from .predictions import answer_file

_CONFUSIONS = 1000


def takes_sets(model: Any) -> bool:
    """Whether it was trained on several labels a row."""
    return bool(steps_of(model)[-1]._sets)


class Wanted(NamedTuple):
    """What the options ask for."""

    k: int
    precision: float | None
    report: AnswerFile | None
    confusions: AnswerFile | None

    @classmethod
    def of(
        cls,
        model: Any,
        k: int,
        precision: float | None,
        files: tuple[str | None, str | None],
        overwrite: bool,
        data: list[str],
    ) -> "Wanted":
        """Raises now, and not after the rows have been scored."""
        if precision is not None:
            check_share(precision, "precision")
            steps_of(model)[-1]._calibrated()
        report, confusions = (answer_file(address, overwrite, data) for address in files)
        if report and confusions and report.path == confusions.path:
            raise ValueError("--report and --confusions need a file each")
        return cls(k, precision, report, confusions)

    def figures(self, model: Any, X: Any, y: Any) -> dict[str, Any]:
        """Write the tables, and return what is to be printed."""
        figures: dict[str, Any] = metrics.evaluate(model, X, y, k=self.k)
        if hasattr(model, "predict_proba"):
            found = reliability(model, X, y)
            figures["calibration_error"] = found.calibration_error()
            if self.precision is not None:
                threshold, accepted = found.threshold(self.precision)
                figures |= {"threshold": threshold if accepted else None, "accepted": accepted}
        if self.report:
            self.report.write([pa.table(metrics.class_report(model, X, y))])
        if self.confusions:
            self.confusions.write([pa.table(metrics.confusions(model, X, y, _CONFUSIONS))])
        return figures
