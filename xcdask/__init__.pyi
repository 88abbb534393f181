from . import dashboard as dashboard
from . import metrics as metrics
from . import plot as plot
from . import theory as theory
from ._estimators.answers import answer as answer
from ._estimators.answers import write_answers as write_answers
from ._estimators.hierarchical import (
    HierarchicalLogisticRegression as HierarchicalLogisticRegression,
)
from ._estimators.hierarchical import HierarchicalSVC as HierarchicalSVC
from ._estimators.hierarchical import TopDownSVC as TopDownSVC
from ._estimators.loading import load as load
from ._estimators.pipeline import Pipeline as Pipeline
from ._estimators.search import ValidationSearch as ValidationSearch
from ._estimators.svc import CrammerSingerSVC as CrammerSingerSVC
from ._estimators.svc import LeeLinWahbaSVC as LeeLinWahbaSVC
from ._estimators.svc import LpNormSVC as LpNormSVC
from ._estimators.svc import OneVsRestSVC as OneVsRestSVC
from ._estimators.svc import SchattenSVC as SchattenSVC
from ._estimators.svc import TopKSVC as TopKSVC
from ._estimators.svc import WestonWatkinsSVC as WestonWatkinsSVC
from ._estimators.tables import read_table as read_table
from ._estimators.text import TextVectorizer as TextVectorizer
from ._estimators.tfidf import TfidfTransformer as TfidfTransformer
from ._io.dataset import from_zarr as from_zarr
from ._io.dataset import to_zarr as to_zarr
from ._io.readers.hierarchy import read_hierarchy as read_hierarchy
from ._io.readers.svmlight import read_svmlight as read_svmlight
from ._io.tables.code_list import CodeList as CodeList
from ._io.tables.code_list import read_codes as read_codes
from ._io.tables.table import Table as Table
from ._serving import ServingModel as ServingModel

__version__: str
