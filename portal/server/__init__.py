"""Running the portal's processes: one at a time for a shared service, or all by `qboard serve`."""
