"""What every trained model knows and does, whatever runs its networks. No JAX is imported."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from radardsp.study.reach import Reach, reach_of, shortfalls
from radardsp.study.recordings import survey
from radardsp.study.settings import Settings, study_settings

from ..results.fusion import combine

_NOT_FOR_MAPS = {"size", "views", "grid", "window", "hop"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A classifier from `fit` or `load_model`. These fields are the metadata of its files."""

    classes: tuple[Any, ...]
    views: tuple[str, ...]
    image_shape: tuple[int, ...]  # y, x, channel
    fusion: str
    validation_accuracy: dict[str, float]  # by view; NaN if there is only one
    weight: dict[str, float]  # by view, for the product rule
    settings: str | None = field(default=None, repr=False)  # the study's own record of them
    reach: tuple[Reach, ...] = ()  # of each radar trained on
    shortest: float = 0.0  # s, of the samples trained on
    simulated: bool = False
    recipe: dict[str, Any] = field(default_factory=dict, repr=False)  # only a record

    @property
    def study_settings(self) -> dict[str, Any]:
        """The arguments of ``rd.read_study`` that make this model's input."""
        if self.settings is None:
            return {}
        settings = study_settings(xr.DataArray(attrs={"study_settings": self.settings}))
        return settings | {"views": list(self.views)}

    @property
    def map_options(self) -> dict[str, Any]:
        """Those among them that go to ``rd.maps``."""
        return {k: v for k, v in self.study_settings.items() if k not in _NOT_FOR_MAPS}

    @property
    def reading(self) -> Settings:
        """How new files are read: as in training, but in windows if they outlast the grid."""
        trained = self.study_settings
        grid = trained.get("grid")
        return Settings(
            size=trained.get("size", self.image_shape[0]),
            views=self.views,
            grid=grid,
            window=grid and (trained["window"] or grid.duration),
            hop=trained.get("hop"),
            options=self.map_options,
        )

    def check(self, raw: xr.DataArray) -> None:
        """Refuse frames from a radar that cannot fill the model's grid, naming the field."""
        if not self.reading.grid:
            raise ValueError(
                "the model was trained on ready-made images, so it cannot know how a recording "
                "should be drawn; give it images made in the same way"
            )
        surveyed = survey("", raw, lambda: raw, doppler=self.reading.doppler)
        self.check_reach("the recording", reach_of(surveyed))

    def check_reach(self, name: str, reach: Reach) -> None:
        settings = self.study_settings
        if found := shortfalls(reach, self.reach, settings["grid"], settings["size"], self.views):
            raise ValueError(f"{name} cannot fill the model's grid: {'; '.join(found)}")

    def probabilities(self, images: np.ndarray) -> np.ndarray:
        """Fused (sample, class) probabilities of a study's values, in the order of ``views``."""
        return self.fused(self.by_view(images))

    def fused(self, by_view: Any) -> Any:
        accuracy, weight = self.trust.astype(np.float32)
        return combine(by_view, accuracy, weight, self.fusion)

    def by_view(self, images: np.ndarray) -> np.ndarray:
        """Probabilities as (sample, view, class), before fusion."""
        images = np.asarray(images, np.float32)
        images = images[..., None] if images.ndim == 4 else images
        *pixels, channels = self.image_shape
        if images.shape[1:-1] != (len(self.views), *pixels) or images.shape[-1] not in (
            1,
            channels,
        ):
            colour = "; these are in colour" if images.shape[-1:] == (3,) and channels == 1 else ""
            raise ValueError(
                f"the images have (view, height, width, channels) {images.shape[1:]}, but the "
                f"classifier was trained on {len(self.views), *self.image_shape}{colour}"
            )
        if not np.isfinite(images).all():
            raise ValueError("the images have pixels that are not finite")
        if not len(images):
            return np.empty((0, len(self.views), len(self.classes)), np.float32)
        return self._run(np.broadcast_to(images, (*images.shape[:-1], channels)))

    @property
    def trust(self) -> np.ndarray:
        """The validation accuracies and the weights, each in the order of ``views``."""
        both = self.validation_accuracy, self.weight
        return np.array([[part[view] for view in self.views] for part in both])

    def _run(self, images: np.ndarray) -> np.ndarray:
        raise NotImplementedError
