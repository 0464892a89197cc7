"""The run folder: settings, checkpoints, results, and RoBERTa-format import and export."""
