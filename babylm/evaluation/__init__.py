"""Scoring, then one file per task. Tasks return rows and draw nothing."""
