"""Any file, data frame or array as a `Table` of named columns, and writing tables back."""
