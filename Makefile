CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(if $(shell command -v $(tool)),$(tool))))
BIN := .conda/bin
OWN_PATH := $(PATH)
# The commands find the environment's Java, for METEOR, through PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: reproduce test lab allennlp opennmt java

reproduce: .conda/.installed
	$(BIN)/qgit reproduce $(ARGS)

test: .conda/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --nbval notebooks/
	$(BIN)/pytest

lab: .conda/.installed
	$(BIN)/jupyter lab notebooks/00_start_here.ipynb

allennlp: .conda-allennlp/.built

opennmt: .conda-opennmt/.built

java: .conda-java/.fetched

# Your own Maven and Java go first, since they know your proxy and certificates.
.conda-java/.fetched: .conda-java/.built environment-java.xml
	for tool in nlp4j openie; do \
		PATH="$(OWN_PATH):$(CURDIR)/$(@D)/bin" mvn --batch-mode --quiet --file environment-java.xml \
			--activate-profiles $$tool dependency:copy-dependencies -DoutputDirectory=$(@D)/jars/$$tool || exit; \
	done
	touch $@

.conda/.built: environment.yml
.conda-allennlp/.built: environment-allennlp.yml
.conda-opennmt/.built: environment-opennmt.yml
.conda-java/.built: environment-java.yml
.conda/.built .conda-allennlp/.built .conda-opennmt/.built .conda-java/.built:
	$(if $(CONDA),,$(error Install micromamba, mamba or conda first: https://conda-forge.org/download/))
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true $(CONDA) env \
		$(if $(wildcard $(@D)/conda-meta/history),update,create) --prefix "$(CURDIR)/$(@D)" --file $<
	touch $@

.conda/.installed: .conda/.built pyproject.toml
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
