"""The reference page, docs/settings.md, written from the declarations themselves."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from temd3_ros.core.deploy_settings import ArmSimSettings, PolicySettings
from temd3_ros.core.settings import GROUPS, Settings
from temd3_ros.core.validation import bounds
from temd3_ros.scene.part import Span
from temd3_ros.scene.profile import Profile
from temd3_ros.tasks.skills.definition import SkillFile

_SECTIONS: dict[str, tuple[type[BaseModel], str]] = {
    "Skill files": (SkillFile, "A size, `scale`, `mass` or `friction` may be a range: `{low: …, high: …}`."),
    "The policy node": (PolicySettings, "`speed` and `explore` can be changed while it runs."),
    "The simulated arm": (ArmSimSettings, "`real_time_factor` and `speed_scaling` can be changed while it runs."),
    "Arm profiles": (
        Profile,
        "A profile may start with `extends: NAME`, and list only what differs from a shipped one.",
    ),
}


def format_settings_page(settings: Settings, command: str) -> str:
    """`settings` are the training settings that `command` would use."""
    lines = ["# Settings", "", "`temd3 settings` prints this page. With `--task` or `--preset` it shows their values."]
    lines += [
        "",
        "## Training",
        "",
        "Give these with `--set KEY=VALUE`, in a parameter file, as the `learner` node's parameters, or as keywords of "
        f"`temd3_ros.train`. The values are those of `{command}`; `config/presets/` holds them for every task.",
    ]
    for title, names in GROUPS.items():
        lines += ["", f"### {title}", "", *_format_heading("Value")]
        lines += [
            _format_row(name, _format_value(getattr(settings, name)), Settings.model_fields[name]) for name in names
        ]
    for title, (model, introduction) in _SECTIONS.items():
        lines += ["", f"## {title}", "", introduction, "", *_format_heading("Default"), *_format_rows(model)]
    return "\n".join(lines) + "\n"


def _format_heading(value_title: str) -> list[str]:
    return [f"| Key | {value_title} | Range | Meaning |", "|---|---|---|---|"]


def _format_rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        kinds: tuple[Any, ...] = (field.annotation, *get_args(field.annotation))
        if nested := [kind for kind in kinds if hasattr(kind, "model_fields") and kind is not Span]:
            yield from _format_rows(nested[0], f"{prefix}{name}.")
        else:
            default = "required" if field.is_required() else _format_value(field.get_default(call_default_factory=True))
            yield _format_row(prefix + name, default, field)


def _format_row(key: str, value: str, field: FieldInfo) -> str:
    return f"| `{key}` | {value} | {_format_range(field)} | {field.description} |"


def _format_value(value: Any) -> str:
    if isinstance(value, bool | None):
        return str(value).lower()
    return str(value.middle if isinstance(value, Span) else list(value) if isinstance(value, tuple) else value)


def _format_range(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(map(str, get_args(field.annotation)))
    low, high = bounds(field)
    return "" if low is None else f"from {low:,}" if high is None else f"{low:,} to {high:,}"
