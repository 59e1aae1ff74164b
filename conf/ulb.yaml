# Card payments from Worldline and the ULB Machine Learning Group. They cover two days, which is too
# short for a label delay.
name: ulb
input:
  path: data/ulb_creditcard.parquet
  profile: ulb
output:
  path: out/ulb
