"""What workers do: run jobs, propose candidates and compile plans."""
