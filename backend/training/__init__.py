"""Training a model on verified rewards. Only the trainer's own process imports torch."""
