# Our own models under study D's protocol, to set against the best of its grid.
name: study_d_best
input:
  path: data/ulb_creditcard.parquet
  profile: ulb
columns:
  time: null
  exclude: [Time]
models:
  xgboost: {kind: xgboost}
  lightgbm: {kind: lightgbm}
  forest: {kind: random_forest}
  vote: {kind: soft_vote}
output:
  path: out/study_d_best
