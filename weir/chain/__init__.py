"""Service chains: from an operator's policy to a graph that runs its functions side by side where that is safe."""
