"""Validation of users' settings, with messages that name the key and its mend."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from varscape.core.checks import LARGEST_NUMBER
from varscape.core.errors import InputError, suggest

Settings = dict[str, Any]
LARGEST_COUNT = 10**12


def _not_a_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


_NO_BOOL = BeforeValidator(_not_a_bool)
Number = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER), _NO_BOOL]
NonNegative = Annotated[float, Field(ge=0, le=LARGEST_NUMBER), _NO_BOOL]
Positive = Annotated[float, Field(gt=0, le=LARGEST_NUMBER), _NO_BOOL]
Probability = Annotated[float, Field(ge=0, le=1), _NO_BOOL]
Fraction = Annotated[float, Field(gt=0, le=1), _NO_BOOL]
Count = Annotated[int, Field(ge=1, le=LARGEST_COUNT), _NO_BOOL]
Index = Annotated[int, Field(ge=0, le=LARGEST_COUNT), _NO_BOOL]


class Model(BaseModel):
    """Settings that refuse unknown keys and numbers that are not finite."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


@cache
def settings_model(function: Callable[..., object]) -> type[Model]:
    """A function's keyword-only parameters are its settings, and their annotations the rules.

    A `Model` class stands for itself.
    """
    if isinstance(function, type) and issubclass(function, Model):
        return function
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, object), ... if given.default is given.empty else given.default)
        for name, given in inspect.signature(function).parameters.items()
        if given.kind is given.KEYWORD_ONLY
    }
    return create_model(function.__name__, __base__=Model, **fields)


def resolve(
    function: Callable[..., object], settings: Mapping[str, object], where: str
) -> Settings:
    """The checked settings with their defaults filled in, as plain JSON values."""
    return validate(settings_model(function), settings, where).model_dump(mode="json")


def call[T](
    function: Callable[..., T], settings: Mapping[str, object], where: str, *args: object
) -> T:
    """Call `function` with checked settings."""
    return function(*args, **dict(validate(settings_model(function), settings, where)))


def validate[ModelType: BaseModel](model: type[ModelType], value: object, where: str) -> ModelType:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(_explain(error, model, where)) from None


def _explain(error: ValidationError, model: type[BaseModel], where: str) -> str:
    # A union reports once per branch. An unknown key, else the deepest report, is the telling one.
    problem = max(
        error.errors(),
        key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"]), e["type"] != "model_type"),
    )
    path, keys = [where] if where else [], list(model.model_fields)
    scope: list[type[BaseModel]] = [model]
    for step in problem["loc"]:
        fields = {name: field for m in scope for name, field in m.model_fields.items()}
        keys = list(fields) or keys
        if step in fields:
            scope = list(_models_in(fields[str(step)].annotation))
        if step in fields or isinstance(step, int):
            path.append(str(step))
    place = ".".join(path) or "the top level"
    if problem["type"] == "extra_forbidden":
        key = problem["loc"][-1]
        return f"{place}: unknown key '{key}'. {suggest(key, keys)}"
    if problem["type"] == "missing":
        return f"{place} is missing."
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return f"{place}: {cause}"
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        reason = "Input should be a mapping of keys to values"
    return f"{place}: {reason[0].lower()}{reason[1:]}, but it is {problem['input']!r:.80}."


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
