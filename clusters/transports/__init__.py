"""Ways to run bash on a cluster. They use no Django."""
