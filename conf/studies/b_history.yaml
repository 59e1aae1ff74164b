# Study B's ten stratified folds over all of BankSim, with entity history and no search.
name: study_b_history
input:
  path: data/banksim.parquet
  profile: banksim
split:
  test: 0
  cross_validation: stratified
  folds: 10
max_fit_rows: 100000
models:
  xgboost: {kind: xgboost, params: {learning_rate: 0.1}}
output:
  path: out/study_b_history
