"""The only code that knows transformers. Importing this package does not import it."""
