# CONDA=mamba picks the tool. GitHub's runners set CONDA to conda's folder, whose tool is then the last resort.
CONDA_FOLDER := $(if $(CONDA),$(wildcard $(CONDA)/bin/conda))
FOUND := $(foreach tool,micromamba mamba conda,$(if $(shell command -v $(tool)),$(tool))) $(CONDA_FOLDER)
TOOL := $(or $(shell test -d "$(CONDA)" || echo "$(CONDA)"),$(firstword $(FOUND)))
BIN := .conda/bin
LAB_SETTINGS := .conda/share/jupyter/lab/settings/overrides.d/qgit.json
OWN_PATH := $(PATH)
# The commands find the environment's Java, for METEOR, through PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: reproduce test test-newest lab allennlp opennmt java

reproduce: .conda/.installed
	$(BIN)/qgit reproduce $(ARGS)

test: .conda/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --nbval notebooks/
	$(BIN)/pytest

# pip gives its users newer hub libraries than .conda/ has, so a first download is tested with those too.
test-newest: .conda/.installed
	$(BIN)/python -m venv --system-site-packages .conda-newest
	.conda-newest/bin/python -m pip install --quiet --upgrade --editable . huggingface_hub transformers
	.conda-newest/bin/python -m pytest tests/pretrained/test_hub.py

lab: .conda/.installed $(LAB_SETTINGS)
	$(BIN)/jupyter lab notebooks/00_start_here.ipynb

# By default JupyterLab lays out only the cells in view, so a link within a long notebook lands on another table.
$(LAB_SETTINGS): | .conda/.installed
	mkdir -p $(@D)
	echo '{"@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"}}' > $@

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
	$(if $(TOOL),,$(error Install micromamba, mamba or conda first: https://conda-forge.org/download/))
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true $(TOOL) env \
		$(if $(wildcard $(@D)/conda-meta/history),update,create) --prefix "$(CURDIR)/$(@D)" --file $<
	touch $@

.conda/.installed: .conda/.built pyproject.toml
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
