"""Finding and reading files on servers, through fsspec's clients."""
