"""Which code made a run's weights, or a result.

A file's digest is of its syntax tree without docstrings, so comments and formatting do not count.
The source is read when babylm is imported, since that is the code that this process runs.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType
from typing import Any

from babylm.messages import notice

Code = dict[str, str]  # a digest for each file, by its path inside the package

PACKAGE = Path(__file__).parent.parent
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_bytes()
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.is_file()
}
# Every file counts unless it is listed here, so that a student's new files count too.
_ONLY_FOR_SHOW = ("cli/", "report/", "studies/", "exercises/", "__main__.py", "messages.py")
_NO_PART_IN_WEIGHTS = (
    *_ONLY_FOR_SHOW,
    *("evaluation/", "runs/", "training/summaries.py", "api.py", "recipes.py"),
    *("outputs.py", "tables.py", "spreadsheets.py", "__init__.py"),
)


@cache
def source_digest(source: bytes) -> str:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # It is a file that nothing imports, such as a draft.
        return hashlib.sha256(source).hexdigest()[:12]
    return hashlib.sha256(repr(_meaning(tree)).encode()).hexdigest()[:12]


def _meaning(node: Any) -> Any:
    """A syntax tree as nested lists. Empty fields are left out, as each Python adds some."""
    if isinstance(node, list):
        return [_meaning(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return [type(node).__name__, *((name, _meaning(value)) for name, value in fields)]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _package_code(without: tuple[str, ...]) -> Code:
    names = [name for name in SOURCES if not name.startswith(without)]
    return {name: source_digest(SOURCES[name]) for name in names}


def training_code() -> Code:
    return _package_code(without=_NO_PART_IN_WEIGHTS) | outside_code(_put_into_the_model())


def _put_into_the_model() -> list[Any]:
    """What a notebook has assigned, as in `babylm.model.transformer.rotate = my_rotate`."""
    modules = [sys.modules[name] for name in list(sys.modules) if name.startswith("babylm.model.")]
    things = [thing for module in modules for thing in vars(module).values()]
    classes = [thing for thing in things if inspect.isclass(thing) and not _is_users(thing)]
    things += [method for each in classes for method in vars(each).values()]
    return [thing for thing in things if inspect.isfunction(thing) or inspect.isclass(thing)]


def testing_code() -> Code:
    return _package_code(without=(*_ONLY_FOR_SHOW, "training/", "recipes.py"))


def outside_code(things: Iterable[Any]) -> Code:
    """Digests of the functions and classes that a script or a notebook has registered."""
    code = {}
    for thing in things:
        function = getattr(thing, "func", thing)  # This opens a functools.partial.
        if function is not thing or _is_users(function):
            name = getattr(function, "__qualname__", type(function).__qualname__)
            code[name] = hashlib.sha256(repr(_behaviour(thing, set())).encode()).hexdigest()[:12]
    return code


def _is_users(thing: Any) -> bool:
    """Was it defined outside babylm, Python and the installed libraries?"""
    module = thing if inspect.ismodule(thing) else sys.modules.get(getattr(thing, "__module__", ""))
    name = getattr(module, "__name__", "").partition(".")[0]
    installed = "-packages" in (getattr(module, "__file__", None) or "")
    return name == "__main__" or not (name in ("babylm", *sys.stdlib_module_names) or installed)


def _behaviour(thing: Any, seen: set[int]) -> Any:
    """A function's bytecode, with the constants and the user's own helpers that it refers to.

    A notebook's cell has no file to read. Lists and the like are left out, since they may change
    while the function runs.
    """
    if isinstance(thing, str | int | float | None):
        return thing
    if isinstance(thing, tuple):
        return [_behaviour(part, seen) for part in thing]
    if inspect.iscode(thing):
        return thing.co_code, thing.co_names, _behaviour(thing.co_consts, seen)
    if isinstance(thing, partial):
        return _behaviour((thing.func, thing.args, *sorted(thing.keywords.items())), seen)
    if id(thing) in seen or not _is_users(thing):
        return getattr(thing, "__qualname__", None)
    seen.add(id(thing))
    if inspect.isfunction(thing):
        used = [thing.__globals__.get(name) for name in _names_in(thing.__code__)]
        defaults = thing.__defaults__, *(thing.__kwdefaults__ or {}).values()
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
        return _behaviour((thing.__code__, *used, *defaults, *enclosed), seen)
    if inspect.isclass(thing) or inspect.ismodule(thing):
        parts = [part for name, part in vars(thing).items() if callable(part) or name[0] != "_"]
        return _behaviour((*getattr(thing, "__bases__", ()), *parts), seen)
    return _behaviour(type(thing), seen) if callable(thing) else None


def _names_in(code: CodeType) -> list[str]:
    inner = [name for part in code.co_consts if inspect.iscode(part) for name in _names_in(part)]
    return [*code.co_names, *inner]


def digest_of_code(code: Code) -> str:
    return hashlib.sha256(repr(sorted(code.items())).encode()).hexdigest()[:12]


def changed_files(before: Code, after: Code) -> list[str]:
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def name_files(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(names[:8]) + more


def notice_other_code(made_by: list[Code], doing: str, registered: Iterable[Any] = ()) -> None:
    """`made_by` has an entry for each version that took steps. It is empty for one unrecorded."""
    now = training_code() | outside_code(registered)
    changed: set[str] = set()
    for code in filter(None, made_by):
        in_use = {name for name in code if name.endswith(".py")} | now.keys()
        changed |= in_use.intersection(changed_files(code, now))
    if changed:
        _say_once(
            f"Warning: these weights were made by other code than is now {doing} them. It differs "
            f"in {name_files(sorted(changed))}. Their run keeps a copy of its code under code/."
        )
    elif {} in made_by:
        _say_once("These weights are from a release that kept no record of its code.")


def notice_edits_since_import() -> None:
    """A notebook goes on running the code that it imported, whatever is saved later."""
    edited = []
    for name, source in SOURCES.items():
        with suppress(OSError):
            now = (PACKAGE / name).read_bytes()
            if now != source and source_digest(now) != source_digest(source):
                edited.append(name)
    if edited:
        _say_once(
            f"Warning: {name_files(edited)} changed after babylm was imported. Restart Python, or "
            "the notebook's kernel, for the edit to take effect."
        )


@cache
def _say_once(message: str) -> None:
    notice(message)


def keep_copy(run_folder: Path, code: Code) -> None:
    """The whole package, as code/DIGEST/babylm. Python run from code/DIGEST imports this copy."""
    home = run_folder / "code" / digest_of_code(code) / "babylm"
    for name, source in SOURCES.items():
        if not (home / name).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            unfinished = home / f"{name}.part"  # A kill must not leave half a file under its name.
            unfinished.write_bytes(source)
            unfinished.replace(home / name)
