"""Pydantic field types that accept values as papermill, YAML and NumPy pass them, and their base model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from branchlab._utils.validation import check_known_names
from branchlab.errors import ParameterError

T = TypeVar("T")


class ConfigModel(BaseModel):
    """An immutable set of parameters. An unknown name or an invalid value raises one ``ParameterError``."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        check_known_names(values, {*fields, *(field.alias for field in fields.values() if field.alias)})
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise ParameterError(_format_validation_error(error.errors()[0])) from None


def to_json_value(value: Any) -> Any:
    """Convert NumPy values, tuples and ranges to JSON-compatible Python values, recursively."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {name: to_json_value(item) for name, item in value.items()}
    return [to_json_value(item) for item in value] if isinstance(value, list | tuple | range) else value


def read_yaml(text: str | bytes) -> Any:
    """Parse YAML 1.2, in which ``1e-3`` is a number, ``no`` is a string and a duplicate key is an error."""
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it is not UTF-8 or UTF-16 text"
        raise ParameterError(
            f"Cannot read the YAML{f' at line {mark.line + 1}' if mark else ''}: {cause}."
        ) from None


def create_preset_validator(built_in: Mapping[str, Any], kind: str) -> BeforeValidator:
    """Create a validator of a mapping from names to definitions.

    The definition ``"built-in"``, or a name without a definition, selects that entry of ``built_in``.
    """

    def resolve_presets(value: Any) -> dict:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = read_yaml(value)
        definitions = dict(value) if isinstance(value, Mapping) else dict.fromkeys(_parse_list(value))
        preset_names = [name for name, definition in definitions.items() if definition in (None, "built-in")]
        check_known_names(preset_names, built_in, f"built-in {kind}")
        _check_unique(list(definitions))
        return definitions | {name: built_in[name] for name in preset_names}

    return BeforeValidator(resolve_presets)


def _format_validation_error(details: Any) -> str:
    name = ".".join(part for part in details["loc"] if isinstance(part, str))
    if details["type"] == "missing":
        return f"`{name}` is missing."
    if details["type"] != "value_error":
        return f"Invalid `{name}`: {details['msg']}, got {details['input']!r}."
    message = str(details["ctx"]["error"])
    return message if not name or message.startswith(f"{name} must") else f"Invalid `{name}`: {message}"


def _convert_number(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"Input should be a number, got {value}.")
    return to_json_value(value)


def _parse_list(value: Any) -> list:
    """Convert ``[2, 18]``, ``"[2, 18]"``, ``"2, 18"`` or a scalar to a list."""
    if isinstance(value, str):
        try:
            value = read_yaml(value if value.lstrip().startswith("[") else f"[{value.strip('() ')}]")
        except ParameterError:
            raise ValueError(f"Cannot read {value!r} as a list. Write it like [2, 18].") from None
    return list(value) if isinstance(value, Iterable) else [value]


def _check_unique(values: list) -> list:
    if not values:
        raise ValueError("The list is empty. Pass at least one value.")
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{value!r} is listed {count} times.")
    return values


def _check_process_count(count: int) -> int:
    if count == 0:
        raise ValueError("Expected a number of processes, or -1 for one per core, got 0.")
    return count


Integer = Annotated[int, Field(lt=2**63), BeforeValidator(_convert_number)]
Number = Annotated[float, BeforeValidator(_convert_number)]
UniqueList = Annotated[list[T], BeforeValidator(_parse_list), AfterValidator(_check_unique)]
ProcessCount = Annotated[Integer, Field(le=1024), AfterValidator(_check_process_count)]


JsonMapping = Annotated[dict[str, JsonValue], BeforeValidator(to_json_value)]
# papermill parses a directory name such as 2027 as an integer.
PathValue = Annotated[Path, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
