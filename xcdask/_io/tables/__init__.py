"""Tables of texts: files to cells, cells to rows of counts, and answers back to a file."""
