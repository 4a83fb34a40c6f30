"""The bundled tables, each with a fitted model and some rows that it turns down."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_fcx import FCXCounterfactualExplainer, datasets

TABLES = {
    "adult": (datasets.load_adult, HistGradientBoostingClassifier, 1),
    "german": (datasets.load_german_credit, RandomForestClassifier, "good"),
    "census": (datasets.load_census, HistGradientBoostingClassifier, 1),
}


@dataclass(frozen=True)
class Task:
    X: pd.DataFrame
    y: pd.Series
    model: Pipeline
    target: Any
    rejected: pd.DataFrame  # held out
    constraints: list
    ordinal_features: dict

    def explainer(self, **params):
        rules = {"constraints": self.constraints, "ordinal_features": self.ordinal_features}
        params = {"target": self.target, "random_state": 0} | rules | params
        return FCXCounterfactualExplainer(**params).fit(self.X, self.y, self.model)


def load_task(name):
    load, classifier, target = TABLES[name]
    table = load()
    X, held_out, y, _ = train_test_split(table.data, table.target, test_size=0.4, random_state=1)
    text = [column for column in X if X[column].dtype.kind not in "if"]
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((one_hot, text), remainder="passthrough")
    model = make_pipeline(encoder, classifier(random_state=0)).fit(X, y)
    rejected = held_out[model.predict(held_out) != target]
    return Task(X, y, model, target, rejected, table.constraints, table.ordinal_features)
