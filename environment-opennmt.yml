# OpenNMT-py, which only `qgit bench` uses, needs an older torch than qgit does. `make opennmt` builds this.
name: qgit-opennmt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.1.2=cpu*  # pip's build brings gigabytes of CUDA
  - numpy<2
  - pip
  - pip:
      - OpenNMT-py==3.5.1
      - numpy<2
      - spacy<3.8  # OpenNMT-py requires it, and later ones need NumPy 2
