# Study E: mobile-money fraud in PaySim, compared by cross-validation and a paired test. It opts in
# to the four balances, which PaySim's publishers say must not be used. To go without them:
#   --set 'columns.allow=[]' --set 'columns.derived={hour: step % 24}'
name: study_e
input:
  path: data/paysim_enriched_sample.parquet
  profile: paysim
columns:
  time: null
  exclude: [nameDest, step]
  allow: [oldbalanceOrg, newbalanceOrig, oldbalanceDest, newbalanceDest, share_of_balance]
  derived:
    hour: step % 24
    share_of_balance: amount / oldbalanceOrg
split:
  cross_validation: stratified
  folds: 5
models:
  tree: {kind: decision_tree, steps: [{kind: regression_impute}, {kind: one_hot}]}
  logistic_l1: {kind: logistic_regression, params: {l1_ratio: 1, C: 1}, steps: [{kind: regression_impute}]}
  logistic_l2: {kind: logistic_regression, params: {C: 1}, steps: [{kind: regression_impute}]}
  network: {kind: mlp, params: {max_iter: 60}, steps: [{kind: knn_impute, params: {donors: 500}}]}
gates:
  # With the balances, these models are too good to be true, and may be stopped.
  max_model_precision: 1
output:
  path: out/study_e
