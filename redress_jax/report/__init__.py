"""The only builder of pages, plots and summaries."""
