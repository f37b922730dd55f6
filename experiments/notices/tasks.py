"""Finding what to tell, and sending it."""
