"""From a data set to a checked GGUF and Q4NX model, stage by stage."""
