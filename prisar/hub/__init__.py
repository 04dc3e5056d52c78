"""Opening models by name, and pushing to the Hub."""
