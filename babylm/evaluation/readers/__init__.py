"""The files that tasks take: minimal pairs, GLUE, CoNLL-U, Wordbank and concreteness."""
