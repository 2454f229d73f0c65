"""Defines what a tokenizer is and how it runs. Start at `definition.py`, then `engine.py`."""
