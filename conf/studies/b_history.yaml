# Study B's ten stratified folds over all of BankSim, with each customer's and merchant's earlier
# payments as features. History reads no labels here, so none can cross from one fold to another.
name: study_b_history
input:
  path: data/banksim.parquet
  profile: banksim
columns:
  allow: [gender]
  derived: {payer: customer, shop: merchant}
label_delay: null
split:
  test: 0
  cross_validation: stratified
  folds: 10
max_fit_rows: 100000
models:
  xgboost: {kind: xgboost, params: {learning_rate: 0.1, max_bin: 256}}
output:
  path: out/study_b_history
