"""The rules of the codebase itself."""

import ast
import re
from pathlib import Path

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
    twelve = {f"babylm.{name}" for name in TWELVE.split()}  # Anything may import these.
    for path, source in SOURCES.items():
        own = path.parts[0].removesuffix(".py")
        modules = {m for m in imports(source) if m.startswith("babylm.")}
        for name in (m.split(".")[1] for m in modules - twelve):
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


TWELVE = """config data.tokenizer data.stages data.sequences data.masking data.swaps model.batch
    model.transformer training.objectives training.optimizer training.loop evaluation.scoring"""


def modules_imported(source):
    """The package's files that some code imports, anywhere in it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        paths = (Path(*name.split(".")[1:]) for name in names if "babylm." in name)
        yield from (path for stem in paths if (path := stem.with_suffix(".py")) in SOURCES)


def reading_list():
    """The twelve files, and all that they import, directly or not."""
    paths = [Path(*name.split(".")).with_suffix(".py") for name in TWELVE.split()]
    for path in paths:
        paths += sorted(set(modules_imported(SOURCES[path])) - set(paths))
    return paths


def size(source):
    """Statements and expressions, without docstrings. Comments and long names are free."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = sum(isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant) for n in nodes)
    return sum(isinstance(node, ast.stmt | ast.expr) for node in nodes) - 2 * docstrings


def test_the_two_papers_stay_short_enough_to_read():
    paths = reading_list()
    assert Path("training/distributed.py") in paths  # It is imported as a module, and is found.
    assert len(paths) <= 24, paths
    assert sum(size(SOURCES[path]) for path in paths) <= 10_500


def test_the_minimal_trainer_imports_nothing_else():
    source = (ROOT / "experiments/minimal.py").read_text(encoding="utf-8")
    assert set(modules_imported(source)) <= set(reading_list())
    assert "import babylm" not in source and "from babylm import" not in source
