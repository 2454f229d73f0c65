"""Finds and reads files on web servers, in object stores and on the Hub, through fsspec."""
