"""What runs inside the sandboxes of an operator: the problem in one, the candidate in another."""
