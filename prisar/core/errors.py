"""The one error that users are meant to read."""


class InputError(ValueError):
    """A mistake in what the user gave; the message names the cause and the remedy."""
