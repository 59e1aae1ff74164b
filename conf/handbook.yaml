# The simulated card payments of the Fraud Detection Handbook, by Le Borgne, Siblini, Lebichot and
# Bontempi. The profile leaves out TX_FRAUD_SCENARIO and takes labels to arrive after seven days.
name: handbook
input:
  path: data/handbook_transactions.parquet
  profile: handbook
output:
  path: out/handbook
