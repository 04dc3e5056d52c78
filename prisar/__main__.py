"""`python -m prisar`."""

from prisar.cli.main import main

main()
