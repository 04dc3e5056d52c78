"""Templates of the Hub cards; installed as `prisar.hub_cards`."""
