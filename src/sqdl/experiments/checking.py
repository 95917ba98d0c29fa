"""Refuse a setting of the wrong name or type."""

import inspect
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from hydra.utils import get_object

from sqdl.errors import SqdlError, suggest

_DESCRIPTIONS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list, such as [a,b]",
    tuple: "a list, such as [64,32]",
    dict: "a mapping, such as {a:b}",
    NoneType: "null",
}


def checked_node(settings: dict[str, Any], name: str) -> dict[str, Any]:
    """The settings of one `_target_` and of those inside it, as their annotations ask."""
    parameters = inspect.signature(get_object(settings["_target_"])).parameters
    checked = {}
    for key, value in settings.items():
        if key in parameters:
            value = conformed(value, parameters[key].annotation, f"{name}.{key}")
        elif not str(key).startswith("_") and "kwargs" not in parameters:
            raise SqdlError(f"{name} has no setting '{key}'. {suggest(str(key), parameters)}")
        checked[key] = value
    return checked


def conformed(value: Any, annotation: Any, setting: str) -> Any:
    """Hydra reads `1` as a number and `1e3` as a float, even where text or a count is meant."""
    if isinstance(value, dict) and "_target_" in value:
        return checked_node(value, setting)
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    by_type = {get_origin(kind) or kind: get_args(kind) for kind in kinds}
    if not by_type.keys() <= _DESCRIPTIONS.keys():
        return value  # its own class checks it, as scikit-learn's do
    if isinstance(value, list) and (items := by_type.get(list, by_type.get(tuple))) is not None:
        return [conformed(item, items[0] if items else Any, f"Each of {setting}") for item in value]
    if isinstance(value, dict) and (items := by_type.get(dict)) is not None:
        inner = items[1] if items else Any
        return {key: conformed(item, inner, f"{setting}.{key}") for key, item in value.items()}
    if type(value) in by_type or (type(value) is int and float in by_type):
        return value
    if type(value) is float and value.is_integer() and int in by_type:
        return int(value)
    if type(value) in (int, float) and str in by_type and int not in by_type:
        return str(value)
    if type(value) in (int, float, str) and by_type.keys() & {list, tuple}:
        return conformed([value], annotation, setting)
    allowed = " or ".join(_DESCRIPTIONS[kind] for kind in by_type)
    raise SqdlError(f"{setting} must be {allowed}, not {value!r}.")
