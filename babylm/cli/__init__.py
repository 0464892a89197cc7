"""Arguments and messages only."""
