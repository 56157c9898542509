"""Li et al. 2019: from SQuAD to generated questions and their scores."""
