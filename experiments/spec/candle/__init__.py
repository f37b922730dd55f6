"""CANDLE's settings files as an experiment file."""
