# The papers' own tools, NLP4J and Open IE 4, need Java 8. `make java` builds this, and then has Maven fetch
# what environment-java.xml lists. Only `qgit record` uses it.
name: qgit-java
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=8
  - maven
