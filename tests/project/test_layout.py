"""The rules of the codebase itself."""

import ast
import re

from helpers import ROOT

LAYERS = {"data": 1, "model": 1, "runs": 2, "evaluation": 3, "training": 4}
LAYERS |= {"report": 5, "lab": 6, "upgrade": 7, "cli": 8, "__init__": 8, "__main__": 8}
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
        for name in (m.split(".")[1] for m in imports(source) if m.startswith("babylm.")):
            assert LAYERS.get(name, 0) <= LAYERS.get(own, 0), path


def test_the_report_runs_no_task_and_builds_no_model():
    for path, source in SOURCES.items():
        if path.parts[0] == "report":
            assert not re.search(
                r"import torch|run_task|Trained|run\.load\(|babylm\.model", source
            ), path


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


def test_the_benchmarks_import_only_what_the_package_has():
    for path in (ROOT / "benchmarks").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("babylm"):
                module = __import__(node.module, fromlist=[alias.name for alias in node.names])
                assert all(hasattr(module, alias.name) for alias in node.names), path
