"""From coverage to deficits, and from evidence to blockers."""
