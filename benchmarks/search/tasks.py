"""Real tuning tasks: small models on scikit-learn's bundled data. Lower scores are better.

Each evaluation draws its own split and its own seed for the model, so scores are noisy.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn import config_context, datasets
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.ensemble import GradientBoostingRegressor as Boosting
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

Params = dict[str, Any]

TRAINING_ROWS, TEST_ROWS = 300, 300  # at most; a third of a small set is kept for the test


@cache
def _data(name: str) -> tuple[np.ndarray, np.ndarray]:
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    x = x / 16 if name == "digits" else (x - x.mean(axis=0)) / x.std(axis=0)
    return x, (y - y.mean()) / y.std() if name == "diabetes" else y


def error_rate(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(model.predict(x) != y))


def log_loss(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    return float(-np.log(np.maximum(model.predict_proba(x)[np.arange(len(y)), y], 1e-7)).mean())


def squared_error(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((model.predict(x) - y) ** 2))


@dataclass(frozen=True)
class Task:
    data: str
    metric: Callable[[Any, np.ndarray, np.ndarray], float]
    model: Callable[[Params, int], Any]
    space: dict[str, Any]

    def evaluate(self, params: Params, seed: int) -> float:
        """NaN where training crashes."""
        x, y = _data(self.data)
        order = np.random.default_rng(seed).permutation(len(y))
        test, rest = np.split(order, [min(TEST_ROWS, len(y) // 3)])
        train = rest[:TRAINING_ROWS]
        with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
            try:
                fitted = self.model(params, seed).fit(x[train], y[train])
            except ValueError as error:
                if "non-finite" not in str(error) and "overflow" not in str(error):
                    raise
                return math.nan
            return self.metric(fitted, x[test], y[test])


def _log(low: float, high: float) -> dict[str, Any]:
    return {"type": "float", "low": low, "high": high, "log": True}


def _float(low: float, high: float) -> dict[str, Any]:
    return {"type": "float", "low": low, "high": high}


def _int(low: int, high: int, log: bool = False) -> dict[str, Any]:
    return {"type": "int", "low": low, "high": high} | ({"log": True} if log else {})


def _choice(*values: object) -> dict[str, Any]:
    return {"type": "categorical", "values": list(values)}


def _seeded(model: Any, **fixed: Any) -> Callable[[Params, int], Any]:
    return lambda params, seed: model(**fixed, **params, random_state=seed)


def _neighbours(params: Params, seed: int) -> Any:
    return make_pipeline(
        PCA(params["components"], whiten=params["whiten"] == "yes", svd_solver="covariance_eigh"),
        KNeighborsClassifier(params["k"], weights=params["weights"], algorithm="brute"),
    )


_NETWORK = {
    "hidden_layer_sizes": _int(4, 64, log=True),
    "alpha": _log(1e-6, 10),
    "activation": _choice("relu", "tanh", "logistic"),
}
_BOOSTING = {
    "learning_rate": _log(0.003, 2),
    "n_estimators": _int(3, 30),
    "max_depth": _int(1, 6),
    "subsample": _float(0.2, 1),
    "min_samples_leaf": _int(1, 60, log=True),
    "max_features": _float(0.05, 0.5),
}
_LINEAR = {
    "alpha": _log(1e-7, 10),
    "eta0": _log(1e-5, 10),
    "l1_ratio": _float(0, 1),
    "learning_rate": _choice("constant", "invscaling"),
}
_LINEAR_FIXED = {"penalty": "elasticnet", "max_iter": 5, "tol": None}

# The defaults of `bayes` may be chosen on these.
TUNING = {
    "svc-cancer": Task(
        "breast_cancer",
        error_rate,
        _seeded(SVC, max_iter=5000),
        {"C": _log(1e-3, 1e4), "gamma": _log(1e-6, 10)},
    ),
    "sgd-digits": Task(
        "digits",
        error_rate,
        _seeded(SGDClassifier, **_LINEAR_FIXED | {"max_iter": 3}),
        _LINEAR | {"loss": _choice("hinge", "log_loss", "modified_huber")},
    ),
    "mlp-diabetes": Task(
        "diabetes",
        squared_error,
        _seeded(MLPRegressor, solver="sgd", max_iter=8, batch_size=64),
        _NETWORK | {"learning_rate_init": _log(1e-4, 3), "momentum": _float(0, 0.99)},
    ),
    "mlp-wine": Task(
        "wine",
        log_loss,
        _seeded(MLPClassifier, max_iter=10, batch_size=40),
        _NETWORK | {"learning_rate_init": _log(1e-5, 3), "beta_1": _float(0, 0.99)},
    ),
    "tree-digits": Task(
        "digits",
        error_rate,
        _seeded(DecisionTreeClassifier),
        {
            "max_depth": _int(1, 20),
            "min_samples_leaf": _int(1, 40, log=True),
            "max_features": _float(0.02, 1),
            "min_impurity_decrease": _log(1e-5, 0.3),
            "criterion": _choice("gini", "entropy"),
            "splitter": _choice("best", "random"),
        },
    ),
    "boosting-diabetes": Task("diabetes", squared_error, _seeded(Boosting), _BOOSTING),
}

# These are only reported on.
REPORTED = {
    "mlp-digits": Task(
        "digits",
        error_rate,
        _seeded(MLPClassifier, solver="sgd", max_iter=6),
        _NETWORK
        | {
            "learning_rate_init": _log(1e-4, 10),
            "momentum": _float(0, 0.99),
            "batch_size": _choice(32, 64, 128),
        },
    ),
    "svr-diabetes": Task(
        "diabetes",
        squared_error,
        lambda params, seed: SVR(max_iter=2000, **params),
        {
            "C": _log(1e-3, 1e3),
            "gamma": _log(1e-5, 10),
            "epsilon": _log(1e-3, 3),
            "kernel": _choice("rbf", "sigmoid"),
        },
    ),
    "boosting-cancer": Task(
        "breast_cancer", log_loss, _seeded(GradientBoostingClassifier), _BOOSTING
    ),
    "knn-digits": Task(
        "digits",
        error_rate,
        _neighbours,
        {
            "components": _int(2, 50),
            "whiten": _choice("no", "yes"),
            "k": _int(1, 60, log=True),
            "weights": _choice("uniform", "distance"),
        },
    ),
    "sgd-diabetes": Task(
        "diabetes",
        squared_error,
        _seeded(SGDRegressor, **_LINEAR_FIXED),
        _LINEAR | {"loss": _choice("squared_error", "huber", "epsilon_insensitive")},
    ),
    "forest-wine": Task(
        "wine",
        log_loss,
        _seeded(ExtraTreesClassifier, n_estimators=8),
        {
            "max_depth": _int(1, 12),
            "min_samples_leaf": _int(1, 30, log=True),
            "max_features": _float(0.05, 1),
            "min_impurity_decrease": _log(1e-5, 0.3),
            "criterion": _choice("gini", "entropy"),
        },
    ),
}
TASKS = TUNING | REPORTED
