# AllenNLP is archived, and needs an older torch and spaCy than qgit does. `make allennlp` builds this.
name: qgit-allennlp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - pytorch=1.12.1=cpu*  # too old for a current GPU, and pip's build brings gigabytes of CUDA
  - torchvision=0.13=cpu*  # AllenNLP imports it
  - libblas=*=*mkl  # as torch itself uses. MKL is for x86 alone, so this does not build on Apple silicon
  - numpy<2
  - setuptools<70
  - pip
  - pip:
      - allennlp==2.10.1
      - allennlp-models==2.10.1
      - numpy<2
