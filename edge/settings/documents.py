"""Reads the YAML files that people write, and says where they are wrong."""

from __future__ import annotations

from collections.abc import Hashable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from edge.errors import ConfigError
from edge.settings.secrets import safe_source

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 1_000_000, 16, 50_000


def _not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Count = Annotated[int, BeforeValidator(_not_yes_or_no)]
Number = Annotated[float, BeforeValidator(_not_yes_or_no), Field(allow_inf_nan=False)]
Share = Annotated[Number, Field(ge=0, le=1)]
Port = Annotated[Count, Field(ge=1, le=65535)]


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("a name holds a character that cannot be shown")
    return text


Printable = Annotated[str, AfterValidator(_printable)]
Labels = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        if given is None:  # A heading with all of its lines commented out.
            return {}
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in keys and key not in cls.model_fields:
                choices = get_close_matches(str(key), keys, 1) or keys
                raise ValueError(f"unknown key '{key}'; did you mean {' or '.join(choices)}?")
        return given


Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Leaves each scalar as text, for the schema to read: 0700 is not octal, nor 1.10 a number."""

    _depth = _values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts an alias as all that it stands for, so that a short file cannot fill memory."""
        self._depth += 1
        event = self.peek_event()  # type: ignore[no-untyped-call]
        aliased = (
            self.anchors.get(str(event.anchor)) if isinstance(event, yaml.AliasEvent) else None
        )
        before = self._values
        self._values += getattr(aliased, "values_within", MAX_VALUES) if aliased else 1
        if self._depth > MAX_DEPTH or self._values > MAX_VALUES:
            problem = f"it nests deeper than {MAX_DEPTH} levels or holds over {MAX_VALUES} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        node: Any = super().compose_node(parent, index)
        node.values_within = self._values - before
        self._depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuses a repeated key, where PyYAML would silently drop the first."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)  # type: ignore[type-var]


def read_yaml(path: Path, model: type[Model]) -> Model:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Check the path.")
        return validated(model, yaml.load(text, _Loader), str(path))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(
            f"{path} is not valid YAML: {_without_excerpt(error)}{_hint(text)}"
        ) from None
    except ConfigError as error:
        raise ConfigError(f"{error}{_hint(text)}") from None


def _hint(text: bytes) -> str:
    """Text that is pasted from a page or a mail brings these with it, and nothing shows them."""
    before, found, _ = text.partition("\N{NO-BREAK SPACE}".encode())
    line = len((before + b".").splitlines())
    return f" Line {line} has a no-break space. Type an ordinary one in its place." if found else ""


def _without_excerpt(error: Exception) -> str:
    """PyYAML quotes the faulty line, which may hold a camera's password."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    return f"{error}." + " Save it as UTF-8." * isinstance(error, yaml.reader.ReaderError)


def validated(model: type[Model], content: object, origin: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise ConfigError(f"{origin}: {describe_faults(error)}") from None


def describe_faults(error: ValidationError) -> str:
    faults = []
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ")
        if isinstance(fault["input"], str | int | float):
            message += f" (found {safe_source(str(fault['input']))!r})"
        place = ".".join(map(str, fault["loc"]))
        faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)
