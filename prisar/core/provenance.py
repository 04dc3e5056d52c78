"""What a card says of an artefact beyond what can be read from its contents."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Provenance:
    terms: Sequence[str] = ()  # the origin and terms of the training data, the ancestors' first
    figures: Sequence[str] = ()  # what was measured, as sentences
