"""Looking into a corpus: searching it, exporting it as one table, and tagging it."""
