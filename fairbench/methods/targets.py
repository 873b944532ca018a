"""Matching the parts of a method to a dataset's kind of target."""

from collections.abc import Mapping
from typing import Any

from fairbench.adapters.description import Description, describe
from fairbench.core.errors import Unsupported
from fairbench.core.parameters import named_parameters
from fairbench.core.registry import BUILT_IN_PACKAGE, import_object
from fairbench.data.targets import Target, kinds_in_words


def has_variant(part: Any, kind: str) -> bool:
    return kind in _variants(part)


def takes_target_kind(part: Any, kind: str) -> bool:
    """Tell whether a learner, selector or mitigation has a variant for this kind of target, or takes it as it is."""
    is_a_part = hasattr(part, "fit") or hasattr(part, "learn_one")
    takes_it = kind in getattr(part, "fairbench_targets", ("binary",)) and "target_kind" not in named_parameters(part)
    return has_variant(part, kind) or (is_a_part and takes_it)


def _variants(part: Any) -> Mapping[str, Any]:
    # They are not inherited, or one would silently take the place of a subclass with code of its own.
    return dict(vars(part if isinstance(part, type) else type(part)).get("fairbench_variants", {}))


def variant_modules(part: Any) -> tuple[str, ...]:
    """List the modules that hold a part's variants, which the part's own module need not import."""
    return tuple(variant.partition(":")[0] for variant in _variants(part).values() if isinstance(variant, str))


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
        package, taken = type(part.part).__module__.partition(".")[0], sorted({*part.targets, *_variants(part.part)})
        is_silent = part.declared_targets is None and not part.is_from_library and package != BUILT_IN_PACKAGE
        name = f"{package}'s {part.name}" if part.is_from_library else part.name
        advice = "; a part that takes other kinds lists them in fairbench_targets" if is_silent else ""
        raise Unsupported(f"{name} takes {kinds_in_words(taken)} as its target, and not {target.in_words}{advice}")
