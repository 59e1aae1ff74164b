columns:
  amount: amount
  entities:
  - card
  id: id
  label: fraud
  time: at
history:
  aggregates:
    channels:
      agg: distinct
      by: card
      of: channel
    failed:
      agg: count
      by: card
      from: logins
      where: NOT ok
    web_spend:
      agg: sum
      by: card
      of: amount
      where: channel = 'web'
  windows:
  - 3d
input:
  path: rows.parquet
label_delay: 2d
models:
  trees:
    kind: xgboost
    params:
      learning_rate: 0.5
      max_depth: 2
name: cards
output:
  path: out
quantiles: 4
split:
  test: 0
  train:
    until: '2024-02-01'
tables:
  customer:
    key: card
    path: customers.parquet
    time: since
  logins:
    events: true
    key: card
    path: logins.parquet
    time: at
