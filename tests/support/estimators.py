"""Factories that the comparison's tests name as `module:factory`."""

import os

from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC


def neighbours():
    return KNeighborsClassifier(25)


def margin():
    return LinearSVC()


def own_columns():
    return make_pipeline(ColumnTransformer([("one", "passthrough", ["complaints"])]), LogisticRegression())


def raises():
    raise RuntimeError("cannot reach postgresql://ana:hunter2@db/models\nsecond line")


def exits():
    raise SystemExit(4)


def no_estimator():
    return os.curdir
