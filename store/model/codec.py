"""Validating and serializing records with pydantic's core, from their annotations.

`BaseModel` and `TypeAdapter` would derive the same schemas, but importing them and doing so took 100 ms of every
command, a third of a first `apply`. Records use few types, and any other is refused when its schema is built.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic_core import SchemaSerializer, SchemaValidator, core_schema
from pydantic_core.core_schema import CoreConfig, CoreSchema

_CONFIG = CoreConfig(validate_by_name=True, serialize_by_alias=True)
_SIMPLE: dict[object, CoreSchema] = {
    str: core_schema.str_schema(),
    int: core_schema.int_schema(),
    float: core_schema.float_schema(),
    bool: core_schema.bool_schema(),
    Any: core_schema.any_schema(),
}


# Each is built on first use.
validator: Callable[[type], SchemaValidator] = cache(
    lambda each: SchemaValidator(_whole_schema(each), _CONFIG)
)
serializer: Callable[[type], SchemaSerializer] = cache(
    lambda each: SchemaSerializer(_whole_schema(each), _CONFIG)
)


def _whole_schema(record: type) -> CoreSchema:
    reached = [record]
    for each in reached:
        reached += _definition(each).refers_to.difference(reached)
    definitions = [_definition(each).schema for each in reached]
    return core_schema.definitions_schema(core_schema.definition_reference_schema(repr(record)), definitions)


@cache
def _definition(record: type) -> "_Definition":
    return _Definition(record)


class _Definition:
    """The schema of one dataclass, which refers to the others by name."""

    def __init__(self, record: type) -> None:
        self.refers_to: set[type] = set()
        hints = get_type_hints(record, include_extras=True)
        members = [self._member(each, hints[each.name]) for each in fields(record)]
        unknown: core_schema.ExtraBehavior = getattr(record, "unknown_keys", "ignore")
        self.schema: CoreSchema = core_schema.dataclass_schema(
            record,
            core_schema.dataclass_args_schema(record.__name__, members, extra_behavior=unknown),
            [member["name"] for member in members],
            ref=repr(record),
            slots="__slots__" in vars(record),
            config=_CONFIG,
        )

    def _member(self, field: Field[Any], annotation: object) -> core_schema.DataclassField:
        schema, key = self._schema(annotation), field.metadata.get("stored_as")
        if field.default_factory is not MISSING:
            schema = core_schema.with_default_schema(schema, default_factory=field.default_factory)
        elif field.default is not MISSING:
            schema = core_schema.with_default_schema(schema, default=field.default)
        return core_schema.dataclass_field(field.name, schema, validation_alias=key, serialization_alias=key)

    def _schema(self, annotation: object) -> CoreSchema:
        origin, args = get_origin(annotation), get_args(annotation)
        if origin is Annotated:  # with a schema of its own
            own: CoreSchema = args[1]
            return own
        if origin is Literal:
            return core_schema.literal_schema(list(args))
        if origin in (Union, UnionType):
            choices = [self._schema(each) for each in args if each is not NoneType]
            either = core_schema.union_schema([*choices], mode="left_to_right") if choices[1:] else choices[0]
            return core_schema.nullable_schema(either) if NoneType in args else either
        if origin is tuple:
            items = [self._schema(each) for each in args if each is not ...]
            return core_schema.tuple_schema(items, variadic_item_index=0 if ... in args else None)
        if origin is list:
            return core_schema.list_schema(self._schema(args[0]))
        if origin is dict:
            return core_schema.dict_schema(self._schema(args[0]), self._schema(args[1]))
        if isinstance(annotation, type) and is_dataclass(annotation):
            self.refers_to.add(annotation)
            return core_schema.definition_reference_schema(repr(annotation))
        return _SIMPLE[annotation]
