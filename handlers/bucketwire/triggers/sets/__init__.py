"""Complete sets: one run when all the members of a group are there."""
