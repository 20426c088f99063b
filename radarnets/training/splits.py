"""Which samples train, validate and test each fold."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, StratifiedKFold

GROUPED = "leave_one_out", "group_kfold"
SPLITS = *GROUPED, "random", "random_kfold"
_VALIDATION_SHARE = 0.2


class Fold(NamedTuple):
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise ValueError(f"split is {split!r}, but must be one of {', '.join(SPLITS)}")


def make_folds(
    table: pd.DataFrame, *, split: str, by: str, folds: int, validate: bool, seed: int
) -> list[Fold]:
    """Split the rows of a study's table. No recording ever lies in two parts of a fold."""
    check_split(split)
    if split in GROUPED:
        pairs = _by_group(table, by, None if split == "leave_one_out" else folds, seed)
        made = [
            Fold(*hold_out(table, rest, by, [seed, number]) if validate else (rest, rest[:0]), test)
            for number, (rest, test) in enumerate(pairs)
        ]
    else:
        count = 5 if split == "random" else folds
        parts = _random_parts(table, count, seed)
        validate = validate or split == "random"
        if count < 2 + validate:
            raise ValueError("folds is 2, but fusing views needs a third part to validate on")
        made = []
        for number in range(1 if split == "random" else count):
            test, validation = parts == number, validate & (parts == (number + 1) % count)
            made.append(Fold(*map(np.flatnonzero, (~test & ~validation, validation, test))))
    if shared := _on_two_sides(table["recording"], made):
        raise ValueError(
            f"recording {shared[0]!r} has samples in more than one {by}, so it would be both "
            "trained and tested on; group by a column that keeps each recording whole"
        )
    return made


def hold_out(
    table: pd.DataFrame, rows: np.ndarray, by: str, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Set a fifth of the subjects aside for validation; without that column, of the groups."""
    unit = next(name for name in ("subject", by, "recording") if name in table)
    groups, names = pd.factorize(table[unit].iloc[rows], sort=True, use_na_sentinel=False)
    if len(names) < 2:
        raise ValueError(
            f"fusing views needs one {unit} to train on and another to validate on, besides any "
            "that is tested; add more, or choose a single view"
        )
    count = max(1, round(_VALIDATION_SHARE * len(names)))
    held = np.isin(groups, np.random.default_rng(seed).choice(len(names), count, replace=False))
    return rows[~held], rows[held]


def subject_independent(table: pd.DataFrame, folds: list[Fold], split: str) -> bool:
    """Whether the split is known to test only on people whom training never saw."""
    return split in GROUPED and "subject" in table and not _on_two_sides(table["subject"], folds)


def _by_group(
    table: pd.DataFrame, by: str, folds: int | None, seed: int
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    if by not in table:
        raise ValueError(
            f"by is {by!r}, but the study's columns are {', '.join(table.columns)}; "
            "name the one whose groups are left out with by= (--by)"
        )
    groups, names = pd.factorize(table[by], sort=True)
    if (groups < 0).any():
        raise ValueError(f"sample {groups.argmin()} has no {by}")
    count = len(names)
    if count < 2:
        raise ValueError(f"the study has only one {by}, so none can be left out")
    if folds is None:
        return LeaveOneGroupOut().split(table, groups=groups)
    if not 2 <= folds <= count:
        raise ValueError(f"folds is {folds}, but must be from 2 to the {count} values of {by}")
    return GroupKFold(folds, shuffle=True, random_state=seed).split(table, groups=groups)


def _random_parts(table: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    """Deal whole recordings into parts with like shares of each class; give each row its part."""
    labels = table.groupby("recording")["label"].first()
    if not 2 <= count <= labels.value_counts().max():
        raise ValueError(
            f"{count} random parts need at least 2 parts and {count} recordings of one class; "
            f"the largest class has {labels.value_counts().max()}"
        )
    parts = pd.Series(0, labels.index)
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    for number, (_, members) in enumerate(splitter.split(labels, labels)):
        parts.iloc[members] = number
    return parts[table["recording"]].to_numpy()


def _on_two_sides(column: pd.Series, folds: list[Fold]) -> list[str]:
    """Return the values that lie in two parts of the first fold that has any."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    for fold in folds:
        sides = np.sum([np.bincount(codes[rows], minlength=len(values)) > 0 for rows in fold], 0)
        if (sides > 1).any():
            return sorted(values[sides > 1].tolist())
    return []
