"""The rules of the codebase itself."""

import ast

from helpers import ROOT

LAYERS = {"data": 1, "model": 1, "runs": 2, "evaluation": 3, "training": 3, "report": 4}
LAYERS |= {"api": 5, "cli": 5, "__init__": 5, "__main__": 5}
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
            assert {name, own} != {"training", "evaluation"}, path


def test_the_transformer_is_our_own():
    for path, source in SOURCES.items():
        assert not any(name.startswith("transformers") for name in imports(source)), path
        assert "nn.Transformer" not in source and "MultiheadAttention" not in source, path
