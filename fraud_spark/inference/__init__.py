"""A bundle, and what scores with it: numpy and Arrow, with no pyspark."""
