"""The kinds of value that settings have, and how loosely each may be written."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _unset(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("auto", "none") else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Number = BeforeValidator(_number)
Unset = BeforeValidator(_unset)
Lower = BeforeValidator(_lower)
Count = Annotated[int, Field(ge=1, lt=2**63), Number]
Small = Annotated[int, Field(ge=0, le=100_000), Number]
SmallCount = Annotated[int, Field(ge=1, le=100_000), Number]
Seed = Annotated[int, Field(ge=0, lt=2**63), Number]
Finite = Annotated[float, Field(allow_inf_nan=False), Number]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), Number]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), Number]
Fraction = Annotated[float, Field(ge=0, le=1), Number]
Seconds = Annotated[float, Field(gt=0), Number]
Table = dict[str, Any]
Name = Annotated[str, Field(min_length=1)]


def _importable(name: str) -> str:
    if not all(name.rpartition(":")):
        raise ValueError("it must be module:NAME or file.py:NAME")
    return name


def _wrapper(value: Any) -> Any:
    name = value.get("name") if isinstance(value, dict) else value
    if not isinstance(name, str):
        raise ValueError('each is a name, or a table such as { name = "module:Class", size = 4 }')
    _importable(name)
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Importable = Annotated[str, AfterValidator(_importable)]
Listed = BeforeValidator(_listed)
WrapperEntry = Annotated[Any, AfterValidator(_wrapper)]
