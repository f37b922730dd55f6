"""The sync cycle, one module a step. docs/architecture.md gives its rules."""
