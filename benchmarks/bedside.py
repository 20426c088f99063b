"""How often fallen is taken for exited, at the simulated bedside: python -m benchmarks.bedside

One LOSO run for each floor return gives every column: each view has a network of its own.
"""

import numpy as np

import radardsp as rd
import radarnets as rn
from radarnets.results.fusion import by_view

FLOOR_RETURNS = 0, -15, -30, -45, -60  # dB
SUBJECTS, TAKES, SIZE, EPOCHS = 6, 9, 64, 40


def main():
    print(
        "| Floor return | Range image | With micro-motion | Micro-motion alone |\n"
        + "|---" * 4
        + "|"
    )
    for floor_return in FLOOR_RETURNS:
        study = rd.simulate.bedside_study(
            subjects=SUBJECTS, takes=TAKES, size=SIZE, floor_return=floor_return, progress=False
        )
        result = rn.cross_validate(study, "mdscnet", epochs=EPOCHS, progress=False)
        views, label = by_view(result), result["label"].values
        cells = [
            f"{np.mean(predicted[label == 'fallen'] == 'exited'):.0%} / "
            f"{np.mean(predicted[label == 'exited'] == 'fallen'):.0%} / "
            f"{np.mean(predicted == label):.0%}"
            for predicted in (
                views["range_time"],
                result["predicted"].values,
                views["micro_motion"],
            )
        ]
        print(f"| {floor_return} dB |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
