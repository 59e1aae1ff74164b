"""All that touches SparkContext, py4j, Hadoop, checkpoints, jars or the JVM's options."""
