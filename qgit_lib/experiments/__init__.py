"""All that makes the recorded runs. The files here run the notebooks, and train one run or the whole grid.

`recorded/` reads the outside tools' runs, `training/` trains one model, and `tools/` runs those tools.
"""
