"""A runnable companion to Li et al. 2019 and Lee et al. 2016."""

__version__ = "0.1.0"
