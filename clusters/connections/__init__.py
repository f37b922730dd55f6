"""Accounts' logins, the connections that are kept open, and the worker that holds each."""
