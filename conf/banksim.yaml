# BankSim, by Lopez-Rojas and Axelsson. The profile builds history for customers and merchants, and
# takes labels to arrive after seven days.
name: banksim
input:
  path: data/banksim.parquet
  profile: banksim
output:
  path: out/banksim
