"""The parts that a model is made of, and what each declares in order to be saved."""

from dataclasses import MISSING, field, fields
from typing import Any, ClassVar


def saved(constant: Any = MISSING, *, name: str | None = None) -> Any:
    """Declare an attribute that fitting sets, or a constant that answers depend on.

    It is saved under its own name without the last underscore. Renaming it is safe with `name`.
    """
    return field(default=constant, init=False, repr=False, compare=False, metadata={"saved": name})


class Component:
    """A dataclass that is saved as its id, its settings and its `saved` attributes.

    An id starts with the class's package, so that no other package can shadow sqdl's. A class
    that declares none goes by its module and name, and attributes that end in an underscore are
    saved even if not declared. Loading finds an id among the classes already imported.
    """

    id: ClassVar[str]
    kinds: ClassVar[dict[str, type["Component"]]] = {}

    def __init_subclass__(cls, id: str | None = None) -> None:
        super().__init_subclass__()
        package = cls.__module__.partition(".")[0]
        cls.id = f"{package}:{id}" if id else f"{cls.__module__}.{cls.__name__}"
        Component.kinds[cls.id] = cls

    @classmethod
    def saved_names(cls) -> dict[str, str]:
        """The attribute behind each saved name."""
        declared = [each for each in fields(cls) if "saved" in each.metadata]  # type: ignore[arg-type]
        return {each.metadata["saved"] or each.name.rstrip("_"): each.name for each in declared}

    def settings(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}  # type: ignore[arg-type]

    def learned(self) -> dict[str, Any]:
        names = self.saved_names()
        undeclared = (name for name in vars(self) if name[-1] == "_" != name[0])
        names |= {name: name for name in undeclared if name not in names.values()}
        return {name: getattr(self, own) for name, own in names.items() if hasattr(self, own)}

    def restore(self, learned: dict[str, Any]) -> None:
        names = self.saved_names()
        vars(self).update({names.get(name, name): value for name, value in learned.items()})
