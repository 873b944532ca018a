"""The packages behind some results: pinned to their versions, or packed as wheels if no index has them."""

import base64
import hashlib
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from email.parser import Parser
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fairbench.core.registry import DISTRIBUTION
from fairbench.results.folder import Results
from fairbench.suite.source import shipped_suites

_WRITTEN_ON_INSTALLING = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json")


@dataclass
class Requirements:
    lines: list[str] = field(default_factory=list)
    """Those of requirements.txt."""
    wheels: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """By a wheel's path in the bundle, the files inside it."""


def requirements_of(results: Results, imported: Iterable[str]) -> Requirements:
    """Pin what the run recorded, the plugins that it named, and the packages behind the `imported` modules."""
    installed = {str(canonicalize_name(one.name)): one for one in reversed(list(metadata.distributions())) if one.name}
    recorded = {
        str(canonicalize_name(name)): versions.split(", ")[-1]
        for name, versions in results.record["versions"].items()
        if name != "python" and re.fullmatch(r"[\w.-]+ [\w.+!, -]+", f"{name} {versions}")
    }
    by_module = metadata.packages_distributions()
    named = [use.partition("/")[0] for use in results.record["about"] if "/" in use]
    named += [package for module in imported for package in by_module.get(module.partition(".")[0], ())]
    wanted = {*recorded, *map(canonicalize_name, named)}
    # Pin indirect dependencies only if this environment has the versions that the run recorded. Otherwise the ones
    # installed here might not work with those versions, so they are left for pip to choose.
    if all(name in installed and installed[name].version == version for name, version in recorded.items()):
        wanted = _with_dependencies(wanted, installed)
    found = Requirements()
    for name in sorted(wanted & {*recorded, *installed}):
        version = recorded.get(name) or installed[name].version
        package = installed[name] if name in installed and installed[name].version == version else None
        origin = json.loads(package.read_text("direct_url.json") or "{}") if package else {}
        if package is None or not origin:
            found.lines.append(f"{name}=={version.partition('+')[0]}")  # a build such as +cpu is on no index
        elif "vcs_info" in origin and (address := urlsplit(origin["url"])).scheme == "https":
            public = address._replace(netloc=address.netloc.rpartition("@")[2], query="").geturl()
            found.lines.append(f"{name} @ {origin['vcs_info']['vcs']}+{public}@{origin['vcs_info']['commit_id']}")
        else:
            path, files = _packed(package, is_editable=bool(origin.get("dir_info", {}).get("editable")))
            found.lines.append(f"./{path}")
            found.wheels[path] = files
    return found


def _with_dependencies(names: set[str], installed: dict[str, metadata.Distribution]) -> set[str]:
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in installed and name not in found:
            found.add(name)
            needs = map(Requirement, installed[name].requires or ())
            waiting += [canonicalize_name(one.name) for one in needs if not one.marker or one.marker.evaluate()]
    return found


def _packed(package: metadata.Distribution, is_editable: bool) -> tuple[str, dict[str, bytes]]:
    """Gather an installed package's files again, and name the wheel that will hold them."""
    files = {}
    for file in package.files or ():
        is_metadata = file.parts[0].endswith(".dist-info")
        is_skipped = file.name in _WRITTEN_ON_INSTALLING if is_metadata else is_editable or file.parts[0] == ".."
        if not is_skipped and file.suffix != ".pyc":
            files[file.as_posix()] = file.read_binary()
    if is_editable:
        files |= {name: path.read_bytes() for name, path in _files_in_checkout(package)}
    tag = Parser().parsestr(package.read_text("WHEEL") or "").get_all("Tag", ["py3-none-any"])[-1]
    return f"wheels/{canonicalize_name(package.name).replace('-', '_')}-{package.version}-{tag}.whl", files


def _files_in_checkout(package: metadata.Distribution) -> Iterator[tuple[str, Path]]:
    """List an editable package's files. Of a user's own, only the code: the rest may be their data."""
    is_ours = package.name == DISTRIBUTION
    tops = {point.module.partition(".")[0] for point in package.entry_points}
    tops |= {package.name.replace("-", "_"), *(package.read_text("top_level.txt") or "").split()}
    for spec in filter(None, map(find_spec, filter(str.isidentifier, sorted(tops)))):
        for home in map(Path, spec.submodule_search_locations or [str(spec.origin)]):
            for path in sorted(home.rglob("*")) if home.is_dir() else [home]:
                if path.is_file() and "__pycache__" not in path.parts and (is_ours or path.suffix == ".py"):
                    yield path.relative_to(home.parent).as_posix(), path
    if is_ours:
        yield from ((f"fairbench/suites/{path.name}", path) for path in shipped_suites().values())


def as_wheel(files: dict[str, bytes]) -> bytes:
    """Zip a package's files, with the RECORD of their hashes that a wheel must have."""
    record = next(name for name in files if name.endswith(".dist-info/METADATA")).removesuffix("METADATA") + "RECORD"
    lines = []
    with ZipFile(wheel := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            lines.append(f"{name},sha256={digest},{len(content)}\n")
        archive.writestr(record, "".join(lines) + f"{record},,\n")
    return wheel.getvalue()
