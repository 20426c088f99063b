import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import radardsp as rd
import radarnets as rn


def result_of(probability, accuracy, **columns):
    probability = np.array(probability)
    _, views, classes = probability.shape
    return xr.Dataset(
        {
            "probability": (("sample", "view", "class"), probability),
            "validation_accuracy": ("view", accuracy),
        },
        {"class": list("ABCD"[:classes]), "view": list("uvwx"[:views])}
        | {name: ("sample", list(values)) for name, values in columns.items()},
    )


A_A_B = [[0.40, 0.3, 0.3], [0.45, 0.3, 0.25], [0.03, 0.95, 0.02]]
A_C_B = [[0.40, 0.3, 0.3], [0.1, 0.2, 0.7], [0.2, 0.6, 0.2]]


@pytest.mark.parametrize(
    ("views", "accuracy", "rule", "winner"),
    [
        (A_A_B, [0.9, 0.9, 0.9], "adaptive", "B"),
        (A_A_B, [0.9, 0.9, 0.7], "adaptive", "A"),
        (A_A_B, [0.0, 0.0, 0.0], "adaptive", "B"),
        (A_A_B, [0.9, 0.9, 0.9], "majority", "A"),
        (A_C_B, [0.9, 0.1, 0.9], "majority", "C"),
        (A_C_B[1:2], [np.nan], "adaptive", "C"),
    ],
)
def test_worked_fusion(views, accuracy, rule, winner):
    assert rn.fuse(result_of([views], accuracy), rule=rule)["predicted"].item() == winner


@given(st.integers(0, 999), st.integers(3, 40))
def test_scores_match_scikit_learn(seed, count):
    rng = np.random.default_rng(seed)
    truth, subjects = rng.choice(list("ABCD"), count), rng.choice(["01", "NA"], count)
    result = rn.fuse(
        result_of(rng.dirichlet([1] * 4, (count, 2)), [0.8, 0.6], label=truth, subject=subjects)
    )
    scores, predicted = rn.scores(result), result["predicted"].values
    expected = metrics.precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    np.testing.assert_allclose(
        [scores[name] for name in ("precision", "recall", "f1")], expected[:3]
    )
    assert (
        scores["confusion"]
        == metrics.confusion_matrix(truth, predicted, labels=list("ABCD")).tolist()
    )
    for subject in set(subjects):
        assert scores["subjects"][subject]["accuracy"] == np.mean(
            (truth == predicted)[subjects == subject]
        )
    second = np.array(list("ABCD"))[result["probability"].values[:, 1].argmax(1)]
    assert scores["views"]["v"]["accuracy"] == np.mean(second == truth)


def test_mean_class_accuracy_averages_classes_and_then_folds():
    result = rn.fuse(result_of([[[1, 0]]] * 5, [1.0], label="AAABA"))
    scores = rn.scores(result.assign(test_fold=("sample", [0, 0, 0, 0, 1])))
    assert (scores["accuracy"], scores["mean_class_accuracy"]) == (0.8, (0.5 + 1) / 2)


def test_the_folder_keeps_text_as_text_and_earlier_results(tmp_path, make_study, small):
    study = make_study(views=("doppler_time", "<b>"))
    study = study.assign_coords(
        label=study["label"].str.replace("sit", "=<script>"),
        fold=study["subject"],
        offset=("sample", ["-1.5"] * 54),
    )
    result = rn.cross_validate(
        study, small, by="fold", recipe=rn.Recipe(batch_size=8), epochs=2, progress=False
    )
    summary = rn.write_results(result, tmp_path, study=study)

    table = pd.read_csv(tmp_path / "predictions.csv", dtype=str)
    assert table["subject"].tolist() == table["fold"].tolist() == study["subject"].values.tolist()
    assert (set(table["label"]), set(table["offset"])) == ({"fall", "'=<script>", "walk"}, {"-1.5"})
    assert np.mean(table["predicted"] == table["label"]) == summary["accuracy"]
    assert json.loads((tmp_path / "scores.json").read_text()) == summary
    assert len(summary["groups"]) == 4
    page = (tmp_path / "report.html").read_text()
    assert "=&lt;script&gt;" in page
    assert "<script>" not in page and "<b>" not in page
    assert rn.scores(rd.load(tmp_path / "result.nc")) == rn.scores(result)

    (tmp_path / "predictions.csv").unlink()
    with pytest.raises(FileExistsError):
        rn.write_results(result, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "report.html",
        "result.nc",
        "scores.json",
    ]
