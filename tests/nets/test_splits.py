import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radarnets.training.splits import GROUPED, SPLITS, make_folds, subject_independent


def table_of(subjects, windows=2):
    rows = [
        (f"s{subject}", label, f"{subject}{label}{take}", f"site{subject % 2}", f"take{take}")
        for subject in range(subjects)
        for label in "ab"
        for take in range(5)
        for _ in range(windows)
    ]
    return pd.DataFrame(rows, columns=["subject", "label", "recording", "site", "take"])


def folds_of(table, split="leave_one_out", by="subject", validate=False, seed=0):
    return make_folds(table, split=split, by=by, folds=5, validate=validate, seed=seed)


@given(
    st.integers(5, 12),
    st.integers(1, 3),
    st.sampled_from(SPLITS),
    st.booleans(),
    st.integers(0, 99),
)
def test_parts_share_nothing_and_leave_nothing_out(subjects, windows, split, validate, seed):
    table = table_of(subjects, windows)
    folds = folds_of(table, split, validate=validate, seed=seed)
    unit = table["subject" if split in GROUPED else "recording"]
    for fold in folds:
        assert sorted(np.concatenate(fold)) == list(table.index)
        assert sum(unit[rows].nunique() for rows in fold) == unit.nunique()
        assert bool(len(fold.validation)) == (validate or split == "random")
    if split != "random":
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(table.index)
    assert subject_independent(table, folds, split) == (split in GROUPED)


def test_the_random_split_is_six_two_two_in_each_class():
    table = table_of(10, windows=1)
    (fold,) = folds_of(table, "random")
    assert [table["label"][rows].value_counts().tolist() for rows in fold] == [
        [30, 30],
        [10, 10],
        [10, 10],
    ]


def test_other_columns_are_independent_only_if_they_keep_subjects_apart():
    table = table_of(6)
    by_site = folds_of(table, by="site", validate=True)
    assert subject_independent(table, by_site, "leave_one_out")
    assert table["subject"][by_site[0].validation].nunique() == 1
    assert not subject_independent(table, folds_of(table, by="take"), "leave_one_out")


def test_a_recording_under_two_groups_is_refused():
    table = table_of(3)
    table.loc[0, "subject"] = "s2"
    with pytest.raises(ValueError, match="recording '0a0'"):
        folds_of(table)


def test_too_few_groups():
    with pytest.raises(ValueError, match="only one subject"):
        folds_of(table_of(1))
    with pytest.raises(ValueError, match="another to validate on"):
        folds_of(table_of(2), validate=True)
