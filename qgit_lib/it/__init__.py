"""Lee et al. 2016: the QA-It corpus and the classifiers of "it"."""
