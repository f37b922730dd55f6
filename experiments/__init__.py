"""What people run, and what came of it."""
