columns:
  amount: amount
  entities:
  - card
  id: id
  label: fraud
  time: at
history:
  windows:
  - 1d
  - 7d
input:
  path: rows.parquet
label_delay: 2d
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
