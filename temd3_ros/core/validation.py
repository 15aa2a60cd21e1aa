"""Reading and validating user input: one set of rules for every file, flag and parameter."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo

from temd3_ros.core.errors import Temd3Error, unknown
from temd3_ros.core.yaml_loader import StrictLoader

MAX_TEXT_BYTES = 1 << 20
# By pydantic's error type, replacements for messages that name Python types.
_ERROR_MESSAGES = {
    "too_long": "it should have at most {max_length} values",
    "too_short": "it should have at least {min_length} values",
    "tuple_type": "it should be a list, as in [1, 2, 3]",
    "float_parsing": "it should be a number, with a decimal point and no unit",
    "float_type": "it should be a number",
    "string_type": "it should be a name",
    **dict.fromkeys(("model_type", "dict_type"), "it should hold `key: value` pairs"),
}


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _parse_integer(value: Any) -> Any:
    # YAML and argparse both leave "1e5" as text.
    try:
        return float(value) if isinstance(value, str) and not value.isdigit() else _reject_bool(value)
    except ValueError:
        raise ValueError("it should be a whole number") from None


def _parse_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip(" '\"") for item in value.strip("[]() ").split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


Real = Annotated[float, BeforeValidator(_reject_bool)]
Count = Annotated[int, BeforeValidator(_parse_integer)]
Listed = BeforeValidator(_parse_list)  # a sequence may be typed as "64,64" or "[64, 64]"


class Declared(BaseModel):
    """An immutable model that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(unknown("setting", str(key), cls.model_fields))
        return {key: None if cls._is_none(key, value) else value for key, value in values.items()}

    @classmethod
    def _is_none(cls, key: str, value: Any) -> bool:
        # Neither a command line nor a ROS parameter has a null.
        optional = type(None) in get_args(cls.model_fields[key].annotation)
        return optional and isinstance(value, str) and value.lower() in ("none", "null")


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], values: Any, source: str | Path = "") -> Model:
    """Build `model`, or raise one message that names each faulty key and its value."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        message = "; ".join(dict.fromkeys(_describe_error(detail) for detail in error.errors()[:5]))
        raise Temd3Error(f"{source}: {message}" if source else message) from None


def _describe_error(detail: Mapping[str, Any]) -> str:
    key = ".".join(map(str, detail["loc"]))
    reason = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if detail["type"] == "missing":
        *owner, last = detail["loc"]
        return f"{'.'.join(map(str, owner))} has too few values" if isinstance(last, int) else f"{key} is missing"
    reason = _ERROR_MESSAGES.get(detail["type"], "").format(**detail.get("ctx", {})) or reason
    if isinstance(detail["input"], Mapping) or not key:
        return f"{key}: {reason}" if key else reason
    value = "empty" if detail["input"] is None else f"{detail['input']!r:.60}"
    return f"{key} is {value}, but {reason}"


def bounds(field: FieldInfo) -> tuple[Any, Any]:
    """Return a numeric field's lower and upper bound; None where it has none."""
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("ge", "gt", "le", "lt") if hasattr(rule, name)
    }
    return limits.get("ge", limits.get("gt")), limits.get("le", limits.get("lt"))


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise Temd3Error(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:  # a NUL character
        raise Temd3Error(f"cannot read {str(path)!r}: {error}") from None
    if len(content) > limit:
        raise Temd3Error(f"{path} is larger than the limit of {limit >> 20} MB")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        values = yaml.load(content, StrictLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = str(error).replace('in "<byte string>",', "at")
        hint = ". It has no-break spaces (U+00A0); replace them with plain ones" if b"\xc2\xa0" in content else ""
        raise Temd3Error(f"{path} is not valid YAML: {' '.join(cause.split())}{hint}") from None
    if not isinstance(values, dict):
        raise Temd3Error(f"{path} should hold `key: value` lines")
    return values
