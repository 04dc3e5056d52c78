"""Target meshes: read from files, or built in."""
