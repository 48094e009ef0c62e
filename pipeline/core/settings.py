"""Settings. `configs/default.toml` explains each one."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from pipeline import limits
from pipeline.core.arguments import as_path, wrong_type
from pipeline.core.documents import Document, read_toml, validated

Coordinate = Annotated[float, Field(gt=-limits.COORDINATE, lt=limits.COORDINATE)]
Points = Annotated[list[tuple[Coordinate, Coordinate]], Field(max_length=200)]
Name = Annotated[str, Field(min_length=1, max_length=100)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

# The section and key of each setting that may name a file.
_PATH_KEYS = (("ground", "calibration"), ("detector", "model"), ("forecaster", "model"))
_LEAST_ZONE_AREA = 1e-9  # in square pixels or metres; less is rounding error


class SourceSettings(Document):
    """`[source]`: which part of the input to read, and what its header gets wrong."""

    fps: float | None = Field(default=None, ge=limits.FPS_RANGE[0], le=limits.FPS_RANGE[1])
    start_s: float = Field(default=0, ge=0, le=1e8)
    duration_s: float | None = Field(default=None, gt=0)
    pixel_aspect: float | None = Field(default=None, ge=0.2, le=5)
    camera_driver: str | None = None
    camera_device: str | None = None


class DetectorSettings(Document):
    model: str = "topview"
    least_rate_hz: float | None = Field(default=None, gt=0)
    ignore_px: list[Annotated[Points, Field(min_length=3)]] = []


class TrackerSettings(Document):
    memory_s: float = Field(default=3.0, gt=0, le=60)


class GroundSettings(Document):
    """`[ground]`: the calibration file. Without one, the ground plane is estimated."""

    calibration: str | None = None
    check: bool = True


class ForecasterSettings(Document):
    """`[forecaster]`: the model, and whether it adapts to the site."""

    model: str = "social-lstm"
    adapt: bool = True


class OverlaySettings(Document):
    """`[overlay]`: what is drawn on the video."""

    boxes: bool = True
    ids: bool = True
    trails: bool = True
    paths: bool = True
    regions: bool = True
    zones: bool = True
    legend: bool = True
    map: bool = False
    horizon_s: float = Field(default=4.8, ge=0.4, le=4.8)
    probability: float = Field(default=0.5, ge=0.1, le=0.95)
    blur: bool = False


class OutputSettings(Document):
    """`[output]`: what a run writes."""

    video: bool = True
    sound: bool = True
    max_height_px: int | None = Field(default=None, ge=64)
    qp: int = Field(default=27, ge=1, le=51)
    mixtures: bool = False
    segment_s: float = Field(default=900, ge=1)


class ServerSettings(Document):
    """`[server]`: where the live page listens."""

    host: str = "127.0.0.1"
    port: int = Field(default=8750, ge=0, le=65535)
    token: SecretStr | None = Field(default=None, exclude=True)


class Shape(Document):
    """Named points on the ground, given in either pixels or metres."""

    name: Name
    points_px: Points | None = None
    points_m: Points | None = None

    @property
    def points(self) -> list[tuple[float, float]]:
        """The points, without any that repeats the one before it around the outline."""
        given = self.points_px or self.points_m or []
        return [point for index, point in enumerate(given) if point != given[index - 1]]

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if (self.points_px is None) == (self.points_m is None):
            raise ValueError(f"{self.name!r} needs either points_px or points_m")
        return self


class Line(Shape):
    """A line over which people are counted."""

    @model_validator(mode="after")
    def _two_ends(self) -> Self:
        if len(self.points) != 2:
            raise ValueError(f"line {self.name!r} needs two different points")
        return self


class Zone(Shape):
    """An area in which people are counted, and whose entries may be warned of."""

    warn_probability: float = Field(default=0.5, gt=0, le=1)
    warn: bool = True

    @model_validator(mode="after")
    def _simple_polygon(self) -> Self:
        import shapely  # here, so that reading settings loads no numerical library until it must

        corners = self.points
        if len(corners) < 3 or shapely.MultiPoint(corners).convex_hull.area < _LEAST_ZONE_AREA:
            raise ValueError(
                f"zone {self.name!r} is empty; give at least three corners that are not on one line"
            )
        if not shapely.LinearRing(corners).is_simple:
            raise ValueError(
                f"zone {self.name!r} crosses itself; list its corners in order around the edge"
            )
        return self


class Settings(Document):
    """Every setting. It is frozen: `changed` and `overridden` give copies."""

    format_version: Literal[1] = 1
    device: Annotated[Literal["cpu", "cuda", "mps", "torch-cpu"], AnyCase] = "cpu"
    source: SourceSettings = SourceSettings()
    detector: DetectorSettings = DetectorSettings()
    tracker: TrackerSettings = TrackerSettings()
    ground: GroundSettings = GroundSettings()
    forecaster: ForecasterSettings = ForecasterSettings()
    overlay: OverlaySettings = OverlaySettings()
    output: OutputSettings = OutputSettings()
    server: ServerSettings = ServerSettings()
    zones: list[Zone] = Field(default=[], max_length=100)
    lines: list[Line] = Field(default=[], max_length=100)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [shape.name for shape in self.shapes]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two zones or lines are named {name!r}; rename one")
        return self

    @classmethod
    def load(cls, *files: str | PathLike[str] | None) -> "Settings":
        """The defaults, overridden by each TOML file in turn. None stands for no file."""
        return cls().overridden(*files)

    def overridden(self, *files: str | PathLike[str] | None) -> "Settings":
        """Later files override earlier ones. A path in a file is relative to that file."""
        settings = self
        for file in files:
            if file is not None:
                path = as_path(file, "Settings", "a TOML settings file")
                settings = settings.changed(_read_settings(path), path)
        return settings

    def changed(self, changes: Mapping[str, Any], origin: object = "Settings") -> "Settings":
        """A copy with some values replaced, as in `changed({"source": {"fps": 7}})`.

        None leaves a value as it is. An error's message begins with `origin`.
        """
        if not isinstance(changes, Mapping):
            wanted = 'a dictionary of sections, such as {"source": {"fps": 7}}'
            raise wrong_type("Settings.changed", changes, wanted)
        values = self.model_dump()
        values["server"]["token"] = self.server.token  # which a dump leaves out
        for key, change in changes.items():
            if isinstance(change, Mapping) and isinstance(values.get(key), dict):
                values[key] |= {name: value for name, value in change.items() if value is not None}
            elif change is not None:
                values[key] = change
        return validated(Settings, values, origin)

    @property
    def shapes(self) -> list[Shape]:
        """The zones, then the lines."""
        return [*self.zones, *self.lines]

    @property
    def input_files(self) -> list[Path]:
        """The calibration and weights files that are named, and exist."""
        return list(self._files().values())

    def with_absolute_paths(self) -> "Settings":
        """A copy for use from another folder."""
        settings = self
        for (section, key), path in self._files().items():
            settings = settings.changed({section: {key: str(path.resolve())}})
        return settings

    def _files(self) -> dict[tuple[str, str], Path]:
        files = {}
        for section, key in _PATH_KEYS:
            text = getattr(getattr(self, section), key)
            if text and _names_a_file(text, Path()):
                files[section, key] = Path(text)
        return files


def _read_settings(path: Path) -> dict[str, Any]:
    """A file's values, with its folder put before each path that it gives."""
    values = read_toml(path)
    for section, key in _PATH_KEYS:
        table = values.get(section)
        if not isinstance(table, dict) or not isinstance(table.get(key), str):
            continue
        # A calibration is always a file, and a model may be a built-in one.
        if section == "ground" or _names_a_file(table[key], path.parent):
            table[key] = str(path.parent / table[key])
    return values


def _names_a_file(text: str, folder: Path) -> bool:
    """A word such as `lstm` names a built-in model, even beside a folder of that name."""
    is_word = text.replace("-", "").isalnum()
    return not is_word and os.path.exists(folder / text)
