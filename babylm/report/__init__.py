"""Rows -> figures -> one HTML page."""
