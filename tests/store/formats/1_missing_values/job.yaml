columns:
  amount: amount
  id: id
  label: fraud
  time: at
input:
  path: rows.parquet
keep:
- card
- opened
models:
  trees:
    kind: xgboost
    params:
      learning_rate: 0.3
      n_estimators: 8
name: cards
output:
  path: out
quantiles: 4
split:
  test: 0
  train:
    until: '2024-02-01'
