"""The jobs that judge or measure what they are given."""
