"""Li et al. 2019 (https://aclanthology.org/D19-1317/): from SQuAD to generated questions and their scores.

The data flow one way: `squad`, `examples`, `splits`, `batching`, `models`, `training`, `evaluation`.
"""
