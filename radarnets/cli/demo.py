"""``radarnets demo``."""

from typing import Annotated, Any

from typer import Option

import radardsp as rd
import radarnets as rn
from radardsp.commands import plain_messages

from .options import Epochs, Model, Out, Overwrite, Scheduler, Seed, Size, resumable, summarise


def demo(
    out: Out,
    scene: Annotated[
        str, Option(help="actions (ten, with five falls) or bedside (five still postures).")
    ] = "actions",
    model: Model = "mdscnet",
    radar: Annotated[
        str | None, Option(help="uwb, fmcw or bedside. By default, the one that suits the scene.")
    ] = None,
    subjects: int = 6,
    takes: Annotated[
        int | None, Option(help="Of each class by each subject: 4, or 6 at the bedside.")
    ] = None,
    size: Size = 48,
    epochs: Epochs = 15,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Go from simulated raw frames through maps, LOSO and fusion to a report."""
    scenes: dict[str, Any] = {"actions": rd.simulate.study, "bedside": rd.simulate.bedside_study}
    given = {
        name: value for name, value in {"radar": radar, "takes": takes}.items() if value is not None
    }
    with plain_messages():
        if scene not in scenes:
            raise ValueError(f"--scene is {scene!r}, but must be {' or '.join(scenes)}")
        with resumable(out, overwrite, scheduler) as work:
            study = scenes[scene](subjects=subjects, size=size, seed=seed, **given, **work)
            result = rn.cross_validate(study, model, epochs=epochs, seed=seed, **work)
            summarise(rn.write_results(result, out, study=study, overwrite=overwrite), out)


COMMANDS = (demo,)
