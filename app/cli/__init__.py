"""The `rainfront` command. Commands import their libraries late, so that `--help` is quick."""
