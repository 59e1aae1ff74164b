# PaySim, by Lopez-Rojas, Elmir and Axelsson. The simulator cancels frauds, so the profile leaves out
# the four balances and isFlaggedFraud. To use one all the same, list it in columns.allow.
name: paysim
input:
  path: data/paysim_enriched_sample.parquet
  profile: paysim
output:
  path: out/paysim
