"""A study file, and the runs that it stands for."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import resolve_settings
from temd3_ros.core.validation import Count, Declared, Listed, read_yaml, validate

MAX_RUNS = 10_000
_RESERVED_KEYS = ("seed", "out", "resume", "label", "transport")


class Study(Declared):
    """A study file: every variant is run at every grid point, with every seed."""

    seeds: Annotated[tuple[Count, ...], Listed] = Field(min_length=1)
    settings: dict[str, Any] = Field(default_factory=dict)  # for every run
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)  # named sets of settings
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)  # crossed with those

    @field_validator("variants", mode="before")
    @classmethod
    def _allow_bare_names(cls, variants: Any) -> Any:
        return {name: values or {} for name, values in variants.items()} if isinstance(variants, dict) else variants


@dataclass(frozen=True)
class Cell:
    """One run of a study."""

    directory: str  # relative to the study's directory
    choices: dict[str, Any]


def plan_study(path: Path, overrides: Mapping[str, Any]) -> list[Cell]:
    """Every run is checked before the first starts. Seeds go outermost, so an interrupted study is balanced."""
    study = validate(Study, read_yaml(path), path)
    variants = study.variants or {"": {}}
    if (count := len(study.seeds) * len(variants) * math.prod(map(len, study.grid.values()))) > MAX_RUNS:
        raise Temd3Error(f"{path} asks for {count:,} runs, and the limit is {MAX_RUNS:,}")
    groups: dict[str, dict[str, Any]] = {}
    for (name, variant), *values in product(variants.items(), *study.grid.values()):
        point = dict(zip(study.grid, values, strict=True))
        label = " ".join([name, *(f"{key}={value}" for key, value in point.items())]).strip() or path.stem
        choices = study.settings | variant | point | dict(overrides)
        if fixed := [key for key in _RESERVED_KEYS if key in choices]:
            raise Temd3Error(
                f"{path}: a study sets `{fixed[0]}` itself" + ("; list `seeds`" if fixed[0] == "seed" else "")
            )
        # One thread a run: its result then does not depend on how many run at once, or where.
        choices = {"threads": 1, "workers": 1} | choices | {"label": label, "transport": "direct"}
        try:
            for seed in (min(study.seeds), max(study.seeds)):
                resolve_settings(choices | {"seed": seed})
        except Temd3Error as error:
            raise Temd3Error(f"{path}, in {label!r}: {error}") from None
        directory = re.sub(r"[^\w=.+-]+", "_", label).strip("._")[:200]
        if not directory or directory in groups:
            raise Temd3Error(f"{path}: {label!r} needs a name of its own, in letters or digits")
        groups[directory] = choices
    return [
        Cell(f"{directory}/seed-{seed}", choices | {"seed": seed})
        for seed in dict.fromkeys(study.seeds)
        for directory, choices in groups.items()
    ]
