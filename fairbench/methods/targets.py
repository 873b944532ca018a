"""Matching the parts of a method to a dataset's kind of target."""

from collections.abc import Mapping
from typing import Any

from fairbench.adapters.description import Description, describe
from fairbench.core.errors import Unsupported
from fairbench.core.registry import import_object
from fairbench.data.targets import Target, kinds_in_words


def has_variant(part: Any, kind: str) -> bool:
    return kind in _variants(part)


def _variants(part: Any) -> Mapping[str, Any]:
    # They are not inherited, or one would silently take the place of a subclass with code of its own.
    return dict(vars(part if isinstance(part, type) else type(part)).get("fairbench_variants", {}))


def for_the_target(part: Any, kind: str) -> Any:
    """Return the class or object to build for this kind of target: the part's variant for it, if it names one."""
    if (variant := _variants(part).get(kind)) is None:
        return part
    variant = import_object(variant) if isinstance(variant, str) else variant
    return variant if isinstance(part, type) else variant(**describe(part).parameters())


def require_target(part: Description, target: Target, is_outermost: bool = False) -> None:
    """Skip the cell unless a part takes this kind of target.

    For a binary target, a part that is not outermost is refused only if its own `fairbench_targets` excludes it, since
    a wrapper may make good use of a regressor there.
    """
    is_free = target.kind == "binary" and not is_outermost and part.declared_targets is None
    if not is_free and target.kind not in part.targets:
        is_silent = part.declared_targets is None and not part.is_from_library
        advice = "; a part that takes other kinds lists them in fairbench_targets" if is_silent else ""
        raise Unsupported(
            f"{part.name} takes {kinds_in_words(sorted(part.targets))} as its target, and not {target.in_words}{advice}"
        )
