"""Tests that a student designs: items from templates, regions, predictions, and `balanced`."""
