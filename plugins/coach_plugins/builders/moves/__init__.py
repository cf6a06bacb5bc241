"""Small random changes to a scenario, from which the builders make their candidates."""
