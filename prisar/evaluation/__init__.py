"""Judging generated chips."""
