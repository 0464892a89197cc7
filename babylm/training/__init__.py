"""Objectives, optimizer and schedule, device choice, and the loop."""
