"""The trial loop: from a plan and its hosts to a run folder."""
