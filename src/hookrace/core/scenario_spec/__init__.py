"""How a scenario and its parameters are declared."""
