"""PriSAR."""
