"""Making an exercise from the source as it stands, so that the two cannot drift apart."""

import ast
import shutil
import textwrap
from pathlib import Path

from babylm.files import is_inside
from babylm.lab.exercises.catalogue import EXERCISES
from babylm.messages import UserError, suggest
from babylm.source import PACKAGE

PROJECT = PACKAGE.parent
_FILES = ("README.md", "LICENSE", "setup.py", "pyproject.toml", "train.py", "evaluate.py")
_FOLDERS = ("babylm", "tests", "docs", "experiments", "data/samples")
# These hold solutions, or edit the lines that are gone.
_LEFT_OUT = ("__pycache__", "extend.md", "test_docs.py", "test_solutions.py", "test_edits.py")


def make_exercise(name: str, folder: Path) -> None:
    if name not in EXERCISES:
        raise UserError(f"There is no exercise {name!r}. {suggest(name, EXERCISES)}")
    if not (PROJECT / "tests/lab/exercises").is_dir():
        raise UserError("Exercises are made from the project's folder. Run this command there.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty, and may hold someone's work. Choose another.")
    if any(is_inside(folder, PROJECT / part) for part in _FOLDERS):
        raise UserError(f"{folder} is inside what would be copied. Choose another place.")
    for part in _FOLDERS:
        shutil.copytree(PROJECT / part, folder / part, ignore=shutil.ignore_patterns(*_LEFT_OUT))
    for part in (*_FILES, "data/README.md"):
        shutil.copy(PROJECT / part, folder / part)

    exercise = EXERCISES[name]
    hint = textwrap.wrap(f"Hint: {exercise.hint}", 88, initial_indent="# ", subsequent_indent="# ")
    gap = f'raise NotImplementedError("Write {exercise.function}, in babylm/{exercise.file}.")'
    path = folder / "babylm" / exercise.file
    source = with_body(path.read_text("utf-8"), exercise.function, "\n".join([*hint, gap]))
    path.write_text(source, "utf-8")
    with (folder / "tests/lab/exercises" / f"test_{name}.py").open("a", encoding="utf-8") as tests:
        tests.write("\n\nimport pytest  # noqa\n\npytestmark = pytest.mark.exercise\n")


def with_body(source: str, function: str, body: str) -> str:
    """The source, with all that follows that function's docstring replaced."""
    node: ast.Module | ast.ClassDef | ast.FunctionDef = ast.parse(source)
    for name in function.split("."):
        definitions = (n for n in node.body if isinstance(n, ast.ClassDef | ast.FunctionDef))
        node = next(definition for definition in definitions if definition.name == name)
    docstring, last = node.body[0], node.body[-1]
    lines = source.splitlines(keepends=True)
    indented = textwrap.indent(body, " " * docstring.col_offset)
    return "".join([*lines[: docstring.end_lineno], indented, "\n", *lines[last.end_lineno :]])
