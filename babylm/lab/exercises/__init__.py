"""Exercises: a copy of the project with one function's body left for the student to write."""
