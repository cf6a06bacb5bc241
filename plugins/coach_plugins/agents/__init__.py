"""Tools with which a model sees coverage and proposes repairs. Only replay accepts them."""
