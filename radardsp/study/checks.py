"""Find what would spoil an evaluation before any training starts."""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def recording_names(files: pd.DataFrame, fingerprints: pd.DataFrame) -> pd.Series:
    """Name each row after the first file among the rows that share content with it."""
    contents, distinct = pd.factorize(fingerprints.to_numpy().ravel())
    contents = contents.reshape(fingerprints.shape)
    links = (np.repeat(contents[:, 0], contents.shape[1]), contents.ravel())
    graph = coo_array((np.ones(contents.size), links), shape=(len(distinct),) * 2)
    _, component = connected_components(graph, directed=False)
    return files.iloc[:, 0].groupby(component[contents[:, 0]]).transform("first")


def empty_cells(table: pd.DataFrame, columns: list[str]) -> list[str]:
    return [
        f"line {line} has no {' and no '.join(row.index[row == ''])}"
        for line, row in table.loc[(table[columns] == "").any(axis=1), columns].iterrows()
    ]


def leaks(table: pd.DataFrame, files: pd.DataFrame, by: str) -> list[str]:
    """Describe each recording that would be on both sides of a split."""
    named = table[(table[by] != "") & (table["recording"] != "")]
    shared = named[named.groupby("recording")[by].transform("nunique") > 1]
    places = files.loc[shared.index].apply(" + ".join, axis=1, result_type="reduce")
    return [
        f"identical recordings (duplicates) under more than one {by} would leak between folds: "
        + ", ".join(dict.fromkeys(f"{places[line]} ({group})" for line, group in rows[by].items()))
        for _, rows in shared.groupby("recording")
    ]


def lone_classes(table: pd.DataFrame, by: str) -> list[str]:
    """Describe each class that no fold can both train and test on."""
    named = table[(table[by] != "") & (table["label"] != "")]
    if named[by].nunique() < 2:
        return []
    return [
        f"only one {by}, {groups[0]}, has the class {label!r}: "
        "the fold that tests it will never have seen that class"
        for label, groups in named.groupby("label")[by].unique().items()
        if len(groups) == 1
    ]


def report(source: object, faults: list[str], cautions: list[str]) -> None:
    """Raise one error with everything found, or warn if the study is still usable."""
    if faults:
        found = faults + cautions
        raise ValueError("\n- ".join([f"{source} has {len(found)} problem(s):", *found]))
    if cautions:
        warnings.warn("\n".join(cautions), stacklevel=2)
