"""All that makes the recorded runs: packs, training a run or the whole grid, and the outside tools."""
