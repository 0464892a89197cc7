"""Choosing an export's format, and writing its folder."""

from dataclasses import replace
from pathlib import Path

from babylm.files import atomic_write
from babylm.formats import upgrade
from babylm.lab.export.card import model_card
from babylm.lab.export.own_code import own_code_files
from babylm.messages import UserError, notice
from babylm.runs.folder import Run
from babylm.runs.roberta import fits_roberta, roberta_files
from babylm.runs.trained import Trained


def export(trained: Trained, folder: Path | None, run: Run) -> Path:
    """Write one of a run's models to `folder`, by default inside the run. No file is replaced."""
    is_roberta = fits_roberta(trained)
    folder = folder or run.path / f"{'roberta' if is_roberta else 'export'}-stage-{trained.stage}"
    files = {"README.md": model_card(trained, run, is_roberta).encode()}
    if trained.origin and trained.origin.earlier:  # Its tokenizer may name rare words.
        trained = replace(trained, tokenizer=upgrade("tokenizer to export", run, trained.stage))
    files |= roberta_files(trained) if is_roberta else own_code_files(trained)
    write_folder(files, folder)
    if is_roberta and trained.config.word_order.enabled:
        notice("RoBERTa's format has no word-order head, so the export leaves that out.")
    notice(f"{folder / 'README.md'} shows how to load it, and has the corpus's terms.")
    return folder


def write_folder(files: dict[str, bytes], folder: Path) -> None:
    if clash := [name for name in reversed(files) if (folder / name).exists()]:
        raise UserError(f"{folder} already has a {clash[0]}. Choose another --out, or remove it.")
    for name, content in files.items():  # config.json is last, so half a folder does not load.
        with atomic_write(folder / name) as stream:
            stream.write(content)
