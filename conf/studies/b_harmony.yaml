# Study B: XGBoost tuned by harmony search, on BankSim, in ten stratified folds over all rows.
# As in the study, each payment stands alone: there is no entity history.
name: study_b
input:
  path: data/banksim.parquet
  profile: banksim
columns:
  allow: [gender]
  time: null
  features: [step, customer, age, gender, merchant, category, amount]
split:
  test: 0
  cross_validation: stratified
  folds: 10
models:
  tuned:
    kind: xgboost
    search:
      sampler: harmony
      trials: 24
      folds: 3
      max_rows: 30000
      space:
        booster: [gbtree, dart, gblinear]
        learning_rate: {low: 0.05, high: 0.4, log: true}
        base_score: {low: 0.005, high: 0.5, log: true}
        reg_alpha: {low: 0.001, high: 10, log: true}
        reg_lambda: {low: 0.1, high: 50, log: true}
        max_depth: {low: 3, high: 8}
        min_child_weight: {low: 0.1, high: 30, log: true}
        gamma: {low: 0.001, high: 5, log: true}
        subsample: {low: 0.5, high: 1}
        colsample_bytree: {low: 0.5, high: 1}
        n_estimators: {low: 40, high: 150}
output:
  path: out/study_b
