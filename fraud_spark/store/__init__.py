"""What lies under an output path: Delta tables, bundles, promotions and locks."""
