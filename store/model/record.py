"""The base of everything that the log holds."""

from dataclasses import Field, FrozenInstanceError, dataclass, field, fields
from typing import Annotated, Any, ClassVar, Literal, Self, dataclass_transform

from pydantic_core import core_schema

from store.model.codec import serializer, validator

# Until it is stored, a `Notice` stays one. Plain validation would copy it to a `str`.
_AS_GIVEN = core_schema.json_or_python_schema(core_schema.str_schema(), core_schema.is_instance_schema(str))
Warnings = tuple[Annotated[str, _AS_GIVEN], ...]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Record:
    """An immutable dataclass that is validated when it is made or read. A fault raises `ValidationError`.

    Its methods are written here once, since generating them for each class would slow every start-up.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    unknown_keys: ClassVar[Literal["ignore", "forbid"]] = "ignore"

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` derives one, slowly
        dataclass(cls, init=False, repr=False, eq=False, kw_only=True)

    def __init__(self, **values: Any) -> None:
        validator(type(self)).validate_python(values, self_instance=self)

    @classmethod
    def field_names(cls) -> list[str]:
        return [each.name for each in fields(cls)]

    @classmethod
    def from_dict(cls, values: object) -> Self:
        record: Self = validator(cls).validate_python(values)
        return record

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        record: Self = validator(cls).validate_json(text)
        return record

    def to_dict(self, *, only: set[str] | None = None, defaults: bool = True) -> dict[str, Any]:
        """Of the types that JSON has."""
        values: dict[str, Any] = serializer(type(self)).to_python(
            self, mode="json", include=only, exclude_defaults=not defaults
        )
        return values

    def to_json(self) -> str:
        """As it is stored: without its defaults."""
        return serializer(type(self)).to_json(self, exclude_defaults=True).decode()

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, which are not validated."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        assert len(vars(copy)) == len(vars(self)), f"not all fields of {type(self).__name__}: {[*changes]}"
        return copy

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(name)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self is other or self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    def __repr__(self) -> str:
        values = (f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(values)})"
