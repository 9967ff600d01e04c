"""Fuzzing: a libFuzzer target for each parser. See docs/development.md."""
