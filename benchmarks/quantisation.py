"""What int8 costs on held-out subjects: ``python -m benchmarks.quantisation MANIFEST``.

Each fold trains MDSCNet with the default recipe, and calibrates on its training subjects only.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

import radardsp as rd
import radarnets as rn


def one_fold(train, test, folder):
    model = rn.fit(train, progress=False)
    flax, files = rn.predict(model, test), {"float": None, "int8": train}
    row = {"samples": len(test), "flax right": int((flax.predicted == flax.label).sum())}
    for name, calibration in files.items():
        path = Path(folder, f"{name}.onnx")
        row[f"{name} bytes"] = rn.export(model, path, int8=calibration, overwrite=True)["bytes"]
        result = rn.predict(path, test)
        row[f"{name} right"] = int((result.predicted == result.label).sum())
        row[f"{name} changed"] = int((result.predicted != flax.predicted).sum())
        row[f"{name} difference"] = float(abs(result.fused - flax.fused).max())
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--without", metavar="COLUMN=VALUE", help="samples to leave out")
    parser.add_argument("--folds", type=int, default=4)
    arguments = parser.parse_args()
    study = rd.read_study(arguments.manifest, progress=False)
    if arguments.without:
        column, value = arguments.without.split("=")
        study = study[study[column].values != value]
    folds = GroupKFold(arguments.folds).split(study.subject, groups=study.subject)
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(one_fold(study[train], study[test], folder) for train, test in folds)
    print(table.to_string())
    print(f"{len(study)} samples of {np.unique(study.subject).size} subjects")
    for name in ("flax", "float", "int8"):
        print(f"{name} accuracy {table[f'{name} right'].sum() / len(study):.2%}")


if __name__ == "__main__":
    main()
