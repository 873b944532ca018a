"""Choosing what a bundle holds, and writing its zip."""

import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

from jinja2 import Environment, PackageLoader

from fairbench.bundling import RESULTS, study_folder
from fairbench.bundling.requirements import as_wheel, requirements_of
from fairbench.bundling.secrets import refuse_secrets
from fairbench.bundling.study_files import Study, imports_of
from fairbench.core.errors import InputError
from fairbench.core.status import Status
from fairbench.report.formats.records import as_csv
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT
from fairbench.results.layout import HIDDEN
from fairbench.results.stored_suites import StoredSuite, stored_suites
from fairbench.results.writing import locked, save

_MARK = b"fairbench bundle"


@dataclass(frozen=True)
class Asked:
    """What is left out unless it is asked for."""

    data: bool = False
    outcomes: bool = False
    logs: bool = False
    secrets: bool = False
    files: Sequence[Path] = ()


@dataclass
class Bundle:
    files: dict[str, bytes | Path] = field(default_factory=dict)
    held: dict[str, str] = field(default_factory=dict)
    """What each file or folder is, for the list of contents."""
    left_out: list[str] = field(default_factory=list)

    def add(self, name: str, content: bytes | Path, what: str = "") -> None:
        name = posixpath.normpath(name)
        if name.startswith(("..", "/")):
            raise InputError(f"{content!s} lies more than one folder above the suite; move it nearer, and run again")
        content = content.resolve() if isinstance(content, Path) else content
        if self.files.setdefault(name, content) != content:
            raise InputError(f"two files would have the name {name} in the bundle; rename one, and run again")
        if what:
            self.held[name] = what


def write_bundle(results: Results, out: Path, asked: Asked) -> Bundle:
    """Write the zip, and return what it holds. It replaces an earlier bundle, and no other file."""
    if out.exists() and not _is_a_bundle(out):
        raise InputError(f"{out} exists and is no bundle; choose another --out")
    if not (suites := stored_suites(results)):
        raise InputError("this suite held live objects, so it was not stored; run it from a file to bundle it")
    if not (results.cells.status == Status.OK).any():
        raise InputError("no cell has finished, so there is nothing to bundle; `fairbench show` gives the causes")
    bundle, imported = Bundle(), []
    for number, suite in enumerate(suites, 1):
        study = Study.of(results, suite)
        _add_study(bundle, study_folder(number, len(suites)), suite, study, asked)
        imported += study.named_modules
        imported += [name for module, path in study.modules.items() for name in imports_of(module, path)]
    _add_requirements(bundle, results, imported, asked)
    with locked(results.folder):
        _add_results(bundle, results, asked)
        _add_instructions(bundle, results)
        _write_zip(bundle, out)
    return bundle


def _is_a_bundle(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return archive.comment == _MARK


def _add_study(bundle: Bundle, folder: str, suite: StoredSuite, study: Study, asked: Asked) -> None:
    bundle.add(f"{folder}/{suite.file_name}", suite.text.encode(), "the suite, without secrets or absolute paths")
    for module in study.named_modules:
        if module not in study.modules and not study.is_installed(module):
            raise InputError(f"the module {module} is not beside the suite; run this command in the folder that has it")
    for path in study.modules.values():
        if not asked.secrets:
            refuse_secrets(str(path), path.read_bytes())
        bundle.add(f"{folder}/{study.name_of(path)}", path, "a module that the suite needs")
    data = study.data if asked.data else {}
    for name, path in {**data, **{study.name_of(path): path for path in asked.files}}.items():
        if not path.exists():
            raise InputError(f"{path} does not exist")
        for file in _files_under(path):
            bundle.add(posixpath.join(folder, name, file.relative_to(path).as_posix()), file)
        bundle.held[posixpath.normpath(f"{folder}/{name}")] = "your own data, as asked"
    lacking = [name for name in study.data if posixpath.normpath(f"{folder}/{name}") not in bundle.held]
    bundle.left_out += [f"{folder}/{name}, which a rerun needs (--with-data adds it)" for name in lacking]


def _files_under(path: Path) -> Iterator[Path]:
    return (file for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file())


def _add_requirements(bundle: Bundle, results: Results, imported: list[str], asked: Asked) -> None:
    requirements = requirements_of(results, imported)
    what = f"{text.counted(len(requirements.lines), 'package')}, at the versions that were used"
    bundle.add("requirements.txt", "".join(f"{line}\n" for line in requirements.lines).encode(), what)
    for wheel, files in requirements.wheels.items():
        for name in () if asked.secrets else (name for name in files if name.endswith(".py")):
            refuse_secrets(name, files[name])
        bundle.add(wheel, as_wheel(files), "a package that was not installed from an index")


def _add_results(bundle: Bundle, results: Results, asked: Asked) -> None:
    # The tables are written anew, since those of an earlier release may hold secrets, which loading took out.
    with tempfile.TemporaryDirectory() as folder:
        save(replace(results, folder=Path(folder), local_suites=[]))
        for path in sorted(Path(folder).iterdir()):
            if not path.name.startswith(HIDDEN):
                bundle.add(f"{RESULTS}/{path.name}", path.read_bytes())
    bundle.held[RESULTS] = "every score and count, as parquet tables, with the record of versions and data hashes"
    bundle.add("leaderboard.csv", as_csv(results.leaderboard).encode(), "each method's mean and interval")
    # A benchmark's data is public, and `rank` needs its outcomes to verify the counts.
    cells, is_public = results.cells, results.cells.track.notna() & (results.record["format"] == FORMAT)
    choices = {
        "outcomes": (cells.outcome, is_public | asked.outcomes, "each test row's label, group and prediction"),
        "logs": (cells.log, asked.logs, "what each cell printed"),
    }
    for kind, (names, is_wanted, what) in choices.items():
        stored = names.map(lambda name: results.path_of(name).is_file(), na_action="ignore").eq(True)
        for name in names[stored & is_wanted].unique():
            bundle.add(f"{RESULTS}/{name}", results.path_of(name))
            bundle.held[f"{RESULTS}/{kind}"] = what
        if (stored & ~(stored & is_wanted)).any():
            bundle.left_out.append(f"the {kind}: {what} (--with-{kind} adds them)")


def _add_instructions(bundle: Bundle, results: Results) -> None:
    templates = Environment(loader=PackageLoader("fairbench.bundling", "."), keep_trailing_newline=True)
    bundle.add("rerun.sh", templates.get_template("rerun.sh.in").render().encode(), "runs it again, and compares")
    bundle.held["README.md"] = "how to rerun the study, and this list"
    readme = templates.get_template("README.md.in").render(record=results.record, bundle=bundle)
    bundle.add("README.md", readme.encode())


def _write_zip(bundle: Bundle, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:  # so that a stopped command leaves no half of a zip
        with ZipFile(draft := Path(folder, out.name), "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.comment = _MARK
            for name, content in bundle.files.items():
                if isinstance(content, Path):
                    archive.write(content, f"{out.stem}/{name}")
                else:
                    archive.writestr(f"{out.stem}/{name}", content)
        draft.replace(out)
