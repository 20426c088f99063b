"""``radarnets demo``."""

from typing import Annotated

from typer import Option

import radardsp as rd
import radarnets as rn
from radardsp.terminal import plain_messages

from .options import Epochs, Model, Out, Overwrite, Seed, Size, prepare, summarise


def demo(
    out: Out,
    model: Model = "mdscnet",
    radar: Annotated[str, Option(help="uwb or fmcw.")] = "uwb",
    subjects: int = 6,
    takes: Annotated[int, Option(help="Of each action by each subject.")] = 4,
    size: Size = 48,
    epochs: Epochs = 15,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Go from simulated raw frames through three maps, LOSO and fusion to a report."""
    with plain_messages():
        prepare(out, overwrite)
        study = rd.simulate.study(subjects=subjects, takes=takes, radar=radar, size=size, seed=seed)
        result = rn.cross_validate(study, model, epochs=epochs, seed=seed)
        summarise(rn.write_results(result, out, study=study, overwrite=overwrite), out)


COMMANDS = (demo,)
