#!/usr/bin/env python3
"""Makes the cases of classical models, with ONNX Runtime's results.

Needs onnxruntime, skl2onnx, onnxmltools, xgboost and lightgbm. With --all it writes many more than
the repository keeps, for a wider trial.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnx import TensorProto, helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, linear_model, naive_bayes, neural_network, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

RANDOM = np.random.default_rng(0)
WORDS = np.array(["caffè", "idle", "run", "walk"])
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
EDGES = np.array([np.nan, -np.inf, -1.5, -1e-45, -0.0, 0.0, 1e-45, 0.1, 2, 3, np.inf], np.float32)

# The last feature is a category.
X = np.column_stack([RANDOM.normal(size=(140, 4)), RANDOM.integers(0, 6, 140)]).astype(np.float32)
GAPPY = np.where(RANDOM.uniform(size=X.shape) < 0.1, np.float32("nan"), X)
VALUE = X[:, 0] + X[:, 1] * X[:, 2] + 2 * np.isin(X[:, 4], [1, 3, 4]) - 1
CLASS = np.digitize(VALUE, np.quantile(VALUE, [0.25, 0.5, 0.75]))
IS_HIGH = CLASS // 2
TRAIN, TEST = slice(0, 110), slice(110, None)


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    rows: np.ndarray
    is_kept: bool = False


def fitted(name: str, model: Any, y: np.ndarray, x: np.ndarray = X, is_kept: bool = False) -> Case:
    fit = {"categorical_feature": [4]} if name.startswith("lightgbm") else {}
    model.fit(x[TRAIN], y[TRAIN], **fit)
    types = [("X", FloatTensorType([None, x.shape[1]]))]
    if name.startswith("sklearn"):
        exported = skl2onnx.to_onnx(model, x[:1], target_opset={"": 17, "ai.onnx.ml": 3})
    else:
        convert = getattr(onnxmltools, f"convert_{name.split('-')[0]}")
        exported = convert(model, initial_types=types)
    return Case(name, exported, x[TEST], is_kept)


def forests() -> Iterator[Case]:
    few: dict[str, Any] = {"n_estimators": 6, "max_depth": 3, "random_state": 0}
    leafy = {**few, "min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1, "verbose": -1}
    forest = ensemble.RandomForestClassifier
    yield fitted("sklearn-forest-text-labels", forest(**few), WORDS[CLASS], GAPPY, is_kept=True)
    yield fitted("xgboost-binary", xgboost.XGBClassifier(**few), IS_HIGH, GAPPY, is_kept=True)
    yield fitted(
        "lightgbm-categories", lightgbm.LGBMClassifier(**leafy), CLASS, GAPPY, is_kept=True
    )
    yield fitted("xgboost-classes", xgboost.XGBClassifier(**few), CLASS, GAPPY)
    yield fitted("xgboost-regressor", xgboost.XGBRegressor(**few), VALUE, GAPPY)
    yield fitted("xgboost-forest", xgboost.XGBRFClassifier(**few), IS_HIGH)
    yield fitted("lightgbm-binary-text", lightgbm.LGBMClassifier(**leafy), WORDS[IS_HIGH])
    yield fitted("lightgbm-regressor", lightgbm.LGBMRegressor(**leafy), VALUE, GAPPY)
    for name, y in (("binary", 5 * IS_HIGH + 2), ("classes", CLASS), ("text", WORDS[IS_HIGH])):
        yield fitted(f"sklearn-forest-{name}", forest(100, random_state=0), y)
        yield fitted(f"sklearn-tree-{name}", tree.DecisionTreeClassifier(random_state=0), y)
        yield fitted(f"sklearn-boosting-{name}", ensemble.GradientBoostingClassifier(**few), y)
        yield fitted(f"sklearn-adaboost-{name}", ensemble.AdaBoostClassifier(n_estimators=4), y)
        yield fitted(f"sklearn-bagging-{name}", ensemble.BaggingClassifier(n_estimators=3), y)
    yield fitted("sklearn-extra-trees-targets", ensemble.ExtraTreesRegressor(**few), X[:, :3])
    yield fitted("sklearn-boosting-regressor", ensemble.GradientBoostingRegressor(**few), VALUE)
    yield fitted("sklearn-isolation-forest", ensemble.IsolationForest(n_estimators=4), VALUE)


def machines() -> Iterator[Case]:
    scaled = make_pipeline(
        preprocessing.StandardScaler(), svm.SVC(probability=True, random_state=0)
    )
    yield fitted("sklearn-svm-probabilities", scaled, WORDS[CLASS], is_kept=True)
    for kernel in ("linear", "poly", "rbf", "sigmoid"):
        shape: dict[str, Any] = {"kernel": kernel, "coef0": 0.5}
        for name, y in (("binary", IS_HIGH), ("classes", 3 * CLASS)):
            is_kept = (kernel, name) in (("linear", "classes"), ("poly", "binary"))
            yield fitted(f"sklearn-svm-{kernel}-{name}", svm.SVC(**shape), y, is_kept=is_kept)
            calibrated = svm.SVC(**shape, probability=True, random_state=0)
            yield fitted(f"sklearn-svm-{kernel}-{name}-probabilities", calibrated, y)
        is_kept = kernel == "sigmoid"
        yield fitted(f"sklearn-svm-{kernel}-regressor", svm.SVR(**shape), VALUE, is_kept=is_kept)
    yield fitted("sklearn-svm-one-class", svm.OneClassSVM(), VALUE)
    yield fitted("sklearn-svm-liblinear", svm.LinearSVC(), WORDS[CLASS])


def pipelines() -> Iterator[Case]:
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [4]),
        (preprocessing.OrdinalEncoder(), [4]),
        (preprocessing.Binarizer(threshold=0.2), [0]),
        (make_pipeline(SimpleImputer(), preprocessing.RobustScaler()), [0, 1, 2]),
    )
    encoded = make_pipeline(columns, naive_bayes.GaussianNB())
    yield fitted("sklearn-encoders-text-labels", encoded, WORDS[CLASS], is_kept=True)
    steps = (
        preprocessing.KBinsDiscretizer(encode="onehot-dense"),
        preprocessing.PolynomialFeatures(),
        preprocessing.MaxAbsScaler(),
        preprocessing.Normalizer(),
        preprocessing.PowerTransformer(),
    )
    for step in steps:
        model = make_pipeline(step, linear_model.LogisticRegression())
        yield fitted(f"sklearn-{type(step).__name__.lower()}", model, WORDS[CLASS])
    yield fitted("sklearn-perceptron-text", neural_network.MLPClassifier(8), WORDS[CLASS])
    yield fitted(
        "sklearn-one-vs-rest", OneVsRestClassifier(svm.SVC(probability=True)), WORDS[CLASS]
    )
    voters = [("tree", tree.DecisionTreeClassifier()), ("line", linear_model.LogisticRegression())]
    voting = ensemble.VotingClassifier(voters, voting="soft", flatten_transform=False)
    yield fitted("sklearn-voting", voting, WORDS[CLASS])


def regressor(output: str, aggregate: str, transform: str) -> onnx.NodeProto:
    """Whole trees of seven branches, with every mode, and leaves for some of three targets."""
    trees, nodes = np.divmod(np.arange(4 * 15), 15)
    is_branch, leaves = nodes < 7, np.flatnonzero(nodes >= 7).repeat(2)
    targets = RANDOM.integers(0, 3, leaves.size)
    # ONNX Runtime leaves out the base of a target that no leaf has given, so here all have one.
    has_bases = aggregate in ("SUM", "AVERAGE")
    if has_bases:
        leaves = np.append(leaves, np.arange(7, 15).repeat(3))
        targets = np.append(targets, np.tile([0, 1, 2], 8))
    return helper.make_node(
        "TreeEnsembleRegressor",
        ["X"],
        [output],
        domain="ai.onnx.ml",
        n_targets=3,
        aggregate_function=aggregate,
        post_transform=transform,
        base_values=[0.0, 0.05, 0.1] if has_bases else None,
        nodes_treeids=trees,
        nodes_nodeids=nodes,
        nodes_modes=np.where(is_branch, RANDOM.choice(MODES, nodes.size), "LEAF").tolist(),
        nodes_featureids=RANDOM.integers(0, 5, nodes.size),
        nodes_values=RANDOM.choice(EDGES, nodes.size).tolist(),
        nodes_missing_value_tracks_true=RANDOM.integers(0, 2, nodes.size),
        nodes_truenodeids=(2 * nodes + 1) * is_branch,
        nodes_falsenodeids=(2 * nodes + 2) * is_branch,
        target_treeids=trees[leaves],
        target_nodeids=nodes[leaves],
        target_ids=targets,
        target_weights=RANDOM.uniform(0.01, 0.1, leaves.size).tolist(),
    )


def successor(output: str, aggregate: int) -> onnx.NodeProto:
    """The same shape as a TreeEnsemble, in which every third branch tests for a set."""
    trees, nodes = np.divmod(np.arange(3 * 7), 7)
    modes = np.where(nodes % 3 == 0, 6, RANDOM.integers(0, 6, nodes.size)).astype(np.uint8)
    sets = [[*RANDOM.permutation([0, 2, 3, 5])[:3], np.nan] for mode in modes if mode == 6]
    is_leaf = (nodes >= 3).astype(int)
    first = np.where(is_leaf, 8 * trees + 2 * nodes - 6, 7 * trees + 2 * nodes + 1)
    return helper.make_node(
        "TreeEnsemble",
        ["X"],
        [output],
        domain="ai.onnx.ml",
        n_targets=2,
        aggregate_function=aggregate,
        tree_roots=[0, 7, 14],
        nodes_modes=numpy_helper.from_array(modes),
        nodes_featureids=RANDOM.integers(0, 5, nodes.size),
        nodes_splits=numpy_helper.from_array(RANDOM.choice(EDGES[1:], nodes.size)),
        nodes_missing_value_tracks_true=RANDOM.integers(0, 2, nodes.size),
        membership_values=numpy_helper.from_array(np.array(sets, np.float32).ravel()),
        nodes_truenodeids=first,
        nodes_falsenodeids=first + 1,
        nodes_trueleafs=is_leaf,
        nodes_falseleafs=is_leaf,
        leaf_targetids=RANDOM.integers(0, 2, 24),
        leaf_weights=numpy_helper.from_array(RANDOM.normal(size=24).astype(np.float32)),
    )


def side_by_side(name: str, nodes: list[onnx.NodeProto], opset: int, is_kept: bool) -> Case:
    def matrix(name: str, width: int | None = None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, width])

    graph = helper.make_graph(nodes, name, [matrix("X", 5)], [matrix(it.output[0]) for it in nodes])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return Case(name, model, RANDOM.choice(EDGES, (60, 5)), is_kept)


def written() -> Iterator[Case]:
    for trial in range(8):
        suffix, is_kept = (f"-{trial}", False) if trial else ("", True)
        pairs = zip(["MIN", "MAX", "AVERAGE", "MIN", "SUM"], TRANSFORMS, strict=True)
        nodes = [regressor(transform, aggregate, transform) for aggregate, transform in pairs]
        yield side_by_side(f"trees-every-mode{suffix}", nodes, 3, is_kept)
        nodes = [successor(f"y{aggregate}", aggregate) for aggregate in range(4)]
        yield side_by_side(f"trees-opset-5{suffix}", nodes, 5, is_kept)


def in_doubles() -> Case:
    """Features and thresholds of float64 that are equal, at numbers that float32 does not hold."""
    tenths = np.array([0.1, 0.7, 1.2])
    node = helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=3,
        tree_roots=[0, 1, 2],
        nodes_modes=numpy_helper.from_array(np.array([0, 1, 4], np.uint8)),
        nodes_featureids=[0, 0, 0],
        nodes_splits=numpy_helper.from_array(tenths),
        nodes_truenodeids=[0, 2, 4],
        nodes_falsenodeids=[1, 3, 5],
        nodes_trueleafs=[1, 1, 1],
        nodes_falseleafs=[1, 1, 1],
        leaf_targetids=[0, 0, 1, 1, 2, 2],
        leaf_weights=numpy_helper.from_array(np.arange(6.0)),
    )
    x, y = (helper.make_tensor_value_info(it, TensorProto.DOUBLE, [None, None]) for it in "Xy")
    x.type.tensor_type.shape.dim[1].dim_value = 1
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 5)]
    graph = helper.make_graph([node], "doubles", [x], [y])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return Case("trees-in-doubles", model, tenths[:, None], is_kept=True)


def plain(result: Any) -> np.ndarray:
    """A ZipMap as its matrix, and text as its position among the classes."""
    if isinstance(result, list):
        return np.array([list(row.values()) for row in result], np.float32)
    return np.searchsorted(WORDS, result.astype(str)) if result.dtype == object else result


def save(folder: Path, case: Case, **facts: Any) -> None:
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1  # It then adds the trees in order, which settles ties.
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), settings)
    runs = [session.run(None, {"X": row[None]}) for row in case.rows]
    ports = enumerate(session.get_outputs())
    arrays = {port.name: np.concatenate([plain(run[at]) for run in runs]) for at, port in ports}
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, folder / "model.onnx")
    np.savez_compressed(folder / "input.npz", X=case.rows)
    np.savez_compressed(folder / "expected.npz", allow_pickle=False, **arrays)
    oracle = f"onnxruntime {onnxruntime.__version__}, graph optimisations off"
    facts = {"oracle": oracle, "expect": "match", **facts}
    (folder / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    for case in (*forests(), *machines(), *pipelines(), *written(), in_doubles()):
        if case.is_kept or arguments.all:
            producer = f"{case.model.producer_name} {case.model.producer_version}".strip()
            save(arguments.folder / case.name, case, producer=producer or "node by node")


if __name__ == "__main__":
    main()
