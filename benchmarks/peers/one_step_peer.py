"""Policies from a log by LightGBM, a linear model and EconML's policy forest.

Arguments: a log's CSV, a CSV of other cases, and the learners to run. It prints each one's actions
in those cases, and its seconds. The first two are tuned by cross-validated squared error.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd

warnings.simplefilter("ignore")
log, cases = map(pd.read_csv, sys.argv[1:3])
both = pd.get_dummies(pd.concat([log[cases.columns], cases])).to_numpy(float)
both = (both - both.mean(axis=0)) / (both.std(axis=0) + 1e-9)
x, new = both[: len(log)], both[len(log) :]
action, reward = log["action"].to_numpy(), log["reward"].to_numpy(float)
labels, fold = np.unique(action), np.arange(len(log)) % 3


def boosted():
    """A model for each action, or one with the action as a feature, whichever validates best."""
    import lightgbm

    def trained(rows, inputs, leaves, least, labelled):
        settings = {"num_leaves": leaves, "min_data_in_leaf": least, "learning_rate": 0.07}
        settings |= {"feature_fraction": 0.7, "verbose": -1, "num_threads": 1, "metric": "l2"}
        table = lightgbm.Dataset(inputs[rows], reward[rows], categorical_feature=labelled)
        folds = [
            (np.flatnonzero(fold[rows] != k), np.flatnonzero(fold[rows] == k)) for k in range(3)
        ]
        stop = [lightgbm.early_stopping(20, verbose=False)]
        errors = lightgbm.cv(settings, table, 400, folds, callbacks=stop)["valid l2-mean"]
        return errors[-1] * len(rows), lambda: lightgbm.train(settings, table, len(errors))

    options, own = [], [np.flatnonzero(action == label) for label in labels]
    for leaves, least in [(4, 20), (15, 5), (31, 20)]:
        fits = [trained(rows, x, leaves, least, []) if len(rows) > 9 else None for rows in own]

        def scores(fits=fits):
            return [fit[1]().predict(new) if fit else np.full(len(new), -np.inf) for fit in fits]

        options.append((sum(fit[0] for fit in fits if fit), scores))
    for leaves in (8, 31):
        error, fit = trained(np.arange(len(x)), np.column_stack([action, x]), leaves, 20, [0])

        def scores(fit=fit):
            model = fit()
            return [model.predict(np.column_stack([np.full(len(new), a), new])) for a in labels]

        options.append((error, scores))
    return labels[np.argmax(min(options, key=lambda option: option[0])[1](), axis=0)]


def linear():
    """Logistic where rewards are 0 or 1."""
    from sklearn.linear_model import LogisticRegressionCV, RidgeCV

    scores = []
    for rows in (action == label for label in labels):
        if set(reward) == {0, 1} and min(reward[rows].sum(), (1 - reward[rows]).sum()) >= 3:
            model = LogisticRegressionCV(Cs=6, cv=3, scoring="neg_brier_score", max_iter=200)
            scores.append(model.fit(x[rows], reward[rows]).predict_proba(new)[:, 1])
        else:
            scores.append(RidgeCV(np.logspace(-2, 5, 15)).fit(x[rows], reward[rows]).predict(new))
    return labels[np.argmax(scores, axis=0)]


def forest():
    from econml.policy import DRPolicyForest
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import LogisticRegression

    models = {
        "model_regression": LGBMRegressor(verbose=-1),
        "model_propensity": LogisticRegression(),
    }
    model = DRPolicyForest(**models, min_propensity=1e-3, max_depth=12, random_state=0)
    return labels[model.fit(reward, action, X=x).predict(new)]


found = {}
for name in sys.argv[3:]:
    started = time.perf_counter()
    actions = {"LightGBM": boosted, "linear": linear, "EconML": forest}[name]()
    found[name] = {"actions": actions.tolist(), "seconds": time.perf_counter() - started}
print(json.dumps(found))
