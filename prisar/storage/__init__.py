"""Output folders, atomic writes and format versions."""
