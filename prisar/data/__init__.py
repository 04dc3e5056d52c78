"""Reading and writing chips."""
