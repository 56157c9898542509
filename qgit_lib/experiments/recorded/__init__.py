"""The recorded output of outside tools, as the notebooks read it. `run_writer` writes any run's folder."""
