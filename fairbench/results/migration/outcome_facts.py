"""Outcomes of formats 1 and 2, which kept all their facts in one dict called `details`."""

from typing import Any

from fairbench.core.notes.cells import StatedCaveat
from fairbench.core.notes.storage import as_values


def upgraded_facts(stated: dict[str, Any]) -> dict[str, Any]:
    """Rewrite an outcome's metadata as this format has it. Its procedure is known only to the cells table."""
    details = stated["details"]
    method = {
        "fairness_aware": details.get("fairness_aware", False),
        "reads_group": details.get("reads_group", "no"),
        "caveats": as_values([StatedCaveat(details["caveat"])] if details.get("caveat") else []),
        "empty_selection": details.get("empty_selection", False),
        "tuned": details.get("tuned"),
        "trials": details.get("trials", []),
    }
    unchanged = (
        "n_train",
        "n_available",
        "shuffled",
        "trains_on_later_rows",
        "checkpoint_seconds",
        "reads_group_checked",
        "fifths",
    )
    protocol = {name: details[name] for name in unchanged if name in details}
    protocol |= {"procedure": [], "tests_the_future": details.get("in_time_order", False)}
    upgraded = stated | {"method": method, "protocol": protocol, "details": {"parts": details.get("parts", {})}}
    upgraded |= {"cpu_seconds": None, "target_kind": "binary", "others": "pooled", "singled_out": None}
    return upgraded | ({"home": upgraded_facts(stated["home"])} if "home" in stated else {})
