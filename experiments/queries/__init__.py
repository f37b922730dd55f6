"""Read-only queries for the pages and the API: ranking, filters, charts, export and usage."""
