"""Text files of rows, turned into data stores."""
