"""All that runs: the front process, the engines and the command line. pyproject.toml lists the layers."""
