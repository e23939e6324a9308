"""A challenger as one scikit-learn pipeline, from the raw features to the score."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from evalcore.config.schema import Challenger, Features
from evalcore.rules.batch import Batch, Categories
from evalcore.rules.records.facts import Fact, fact
from evalcore.stats.arrays import Floats

Estimator = Any  # scikit-learn has no static types
_MOST_CATEGORIES = 25  # of one column; the rarer ones share a level, which unseen ones join
_BLANK_TO_PANDAS = re.compile(r"NA|None|#NA|#N/A N/A|-?(nan|NaN|1\.#IND|1\.#QNAN)")  # and a category to a batch
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))", re.ASCII)


class CannotScore(Exception):
    """One challenger has no scores for one fold, and `why` says so. The rest of the comparison goes on."""

    def __init__(self, why: Fact) -> None:
        super().__init__(why)
        self.why = why

    def __str__(self) -> str:
        return self.why.code


@dataclass(frozen=True)
class Columns:
    """The features that one challenger learns from."""

    numeric: tuple[str, ...]
    categorical: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        """All of them, numbers first."""
        return [*self.numeric, *self.categorical]


def frame_of(batch: Batch, features: Features) -> pd.DataFrame:
    """A batch's features as a model takes them."""
    return model_frame(batch.numeric, batch.categorical, features, rows=len(batch))


def model_frame(
    numeric: Mapping[str, Floats], categorical: Mapping[str, Categories], features: Features, *, rows: int
) -> pd.DataFrame:
    """Columns as a model takes them: floats and text, with NaN for a blank, an infinity or an absent column."""
    blank = np.full(rows, np.nan)
    columns = {}
    for name in features.numeric:
        values = numeric.get(name, blank)
        columns[name] = pd.Series(np.where(np.isfinite(values), values, np.nan))
    for name in features.categorical:
        column = categorical.get(name)
        texts = blank if column is None else np.array([*map(_level, column.labels), np.nan], object)[column.codes]
        columns[name] = pd.Series(texts, dtype=object)
    return pd.DataFrame(columns, pd.RangeIndex(rows))


def _level(label: str) -> str | float:
    """A category without what `pandas.read_csv` loses of it: `007` is `7`, and `NA` is a blank.

    A model that never learns those differences scores a batch the same however the user's pipeline has read it.
    """
    if _BLANK_TO_PANDAS.fullmatch(label):
        return np.nan
    if _NUMBER.fullmatch(label):
        return f"{float(label) + 0.0:.15g}"
    return label


def columns_of(challenger: Challenger, features: Features, training: pd.DataFrame) -> Columns:
    """The features that a challenger learns from: those it does not drop, and that are not blank throughout."""

    def kept(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in challenger.drop and training[name].notna().any())

    columns = Columns(kept(features.numeric), kept(features.categorical))
    if not columns.names:
        raise CannotScore(fact("fold.no_feature"))
    return columns


def logistic(columns: Columns) -> Pipeline:
    """Logistic regression on the standard preprocessing."""
    return around(LogisticRegression(solver="newton-cholesky"), columns)


def boosting(columns: Columns) -> Pipeline:
    """Gradient-boosted trees, which take numbers and their blanks as they are."""
    # Shallow and slow, as a customer's weeks are near-copies that deep trees would memorise. For the same reason there
    # is no early stopping: its split by row would put a customer on both sides.
    trees = HistGradientBoostingClassifier(
        learning_rate=0.06, max_iter=120, max_depth=4, min_samples_leaf=40, l2_regularization=1.0, early_stopping=False
    )
    return Pipeline([("churnwatch", _encoder("passthrough", columns)), ("model", trees)])


BUILT_IN: dict[str, Callable[[Columns], Pipeline]] = {"logistic": logistic, "boosting": boosting}


def around(estimator: Estimator, columns: Columns) -> Pipeline:
    """`estimator` behind imputing, scaling and one-hot encoding, unless it starts with its own ColumnTransformer."""
    can_score = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if not hasattr(estimator, "fit") or not can_score:
        raise CannotScore(fact("fold.no_classifier", returned=type(estimator).__name__))
    steps = clone(estimator).steps if isinstance(estimator, Pipeline) else [("model", clone(estimator))]
    if isinstance(steps[0][1], ColumnTransformer):
        return Pipeline(steps)
    numbers = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler())
    return Pipeline([("churnwatch", _encoder(numbers, columns)), *steps])


def seeded(pipeline: Pipeline, seed: int) -> Pipeline:
    """Sets every `random_state` in the pipeline, and returns it."""
    names = [name for name in pipeline.get_params() if name.rpartition("__")[2] == "random_state"]
    return pipeline.set_params(**dict.fromkeys(names, seed % 2**32))


def describe(challenger: Challenger) -> Fact:
    """What kind of model a challenger is, and which features it does without."""
    if challenger.model is None:
        return fact("model.shadow", column=challenger.column)
    if challenger.model == "logistic":
        model = fact("model.logistic")
    elif challenger.model == "boosting":
        model = fact("model.boosting")
    else:
        model = fact("model.factory", factory=challenger.model)
    if challenger.drop:
        return fact("model.without", model=model, features=challenger.drop)
    return model


def _encoder(numbers: Estimator, columns: Columns) -> ColumnTransformer:
    categories = make_pipeline(  # numbered first, as the one-hot encoder counts text in a Python loop
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=_MOST_CATEGORIES, sparse_output=False),
    )
    parts = [("numbers", numbers, list(columns.numeric)), ("categories", categories, list(columns.categorical))]
    return ColumnTransformer(parts)
