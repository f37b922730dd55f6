"""The steps of the sync cycle. `experiments.engine.cycle` gives their order."""
