"""Language models: how they are reached, what they are told, and how their replies are read."""
