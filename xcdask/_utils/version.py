"""The release. The package's metadata is read from here."""

__version__ = "0.2.0"
