"""Following jobs that the user sent by hand, of which only the scheduler keeps a record."""
