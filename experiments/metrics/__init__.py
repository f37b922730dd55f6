"""The series store, downsampling, and the objective."""
