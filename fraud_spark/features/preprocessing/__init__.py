"""The steps that impute, encode, scale, select, reduce and resample."""
