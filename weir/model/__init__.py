"""The scenario and the run folder. Nothing here imports the rest of Weir."""
