"""What a job is told: the settings, their checks, and the YAML that holds them."""
