"""The rules of the codebase itself."""

import ast
import re

from helpers import ROOT

from babylm.legacy.moved import MOVED

LAYERS = {"data": 1, "model": 1, "runs": 2, "evaluation": 3, "training": 3, "report": 4}
LAYERS |= {"studies": 5, "api": 6, "cli": 7, "__init__": 7, "__main__": 7}
SOURCES = {
    path.relative_to(ROOT / "babylm"): path.read_text(encoding="utf-8")
    for path in (ROOT / "babylm").rglob("*.py")
}


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    for path, source in SOURCES.items():
        own = path.parts[0].removesuffix(".py")
        if path.parts == ("legacy", "names.py"):
            continue  # old functions of every layer, which nothing in the package imports
        own = "data" if own == "legacy" else own
        for name in (m.split(".")[1] for m in imports(source) if m.startswith("babylm.")):
            assert LAYERS.get(name, 0) <= LAYERS.get(own, 0), path
            assert {name, own} != {"training", "evaluation"}, path


def test_the_package_uses_no_old_name():
    for path, source in SOURCES.items():
        assert "babylm.legacy.names" not in imports(source), path


def test_the_two_ends_of_a_sequence_are_counted_in_one_place():
    for path, source in SOURCES.items():
        assert not re.search(r"(lengths?|max_tokens|\(ids\)) [+-] 2\b", source), path


def test_the_transformer_is_our_own():
    for path, source in SOURCES.items():
        assert not any(name.startswith("transformers") for name in imports(source)), path
        assert "nn.Transformer" not in source and "MultiheadAttention" not in source, path


def test_no_file_imports_a_name_with_an_underscore():
    for path, source in SOURCES.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("babylm"):
                assert not [a.name for a in node.names if re.match("_[^_]", a.name)], path


def test_only_the_tests_of_old_releases_use_old_paths():
    gone = {
        f"babylm.{m}" for m in MOVED if not (ROOT / f"babylm/{m.replace('.', '/')}.py").exists()
    }
    for folder in ("babylm", "tests", "benchmarks", "experiments"):
        for path in (ROOT / folder).rglob("*.py"):
            used = set(imports(path.read_text(encoding="utf-8")))
            assert "compat" in path.parts or not used & gone, path


def test_the_benchmarks_import_only_what_the_package_has():
    for path in (ROOT / "benchmarks").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("babylm"):
                module = __import__(node.module, fromlist=[alias.name for alias in node.names])
                assert all(hasattr(module, alias.name) for alias in node.names), path
