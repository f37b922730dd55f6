"""Work on a cluster that a page asks for and a worker does."""
