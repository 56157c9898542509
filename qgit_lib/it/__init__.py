"""Lee et al. 2016 (https://aclanthology.org/P16-3020/): the QA-It corpus and the classifiers of "it"."""
